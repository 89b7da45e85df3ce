"""Variants: named sets of compiler settings, which users choose with --variant."""

from typing import Literal

from pydantic import Field, JsonValue

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.devices import DEVICES, DeviceName
from compilewatch.contract.names import TRITON_INTERPRETER
from compilewatch.contract.workloads import GENERATE, WORKLOADS, Mode


class VariantSettings(FrozenModel):
    """A named way to compile a model. To use one, list its name in `variants` or give it to `--variant`.

    The first five keys are arguments of `torch.compile`. docs/guides/fsdp.md explains ranks.
    """

    backend: str = "inductor"
    """The backend for `torch.compile`: a registered name, or `module:function`. `triton-interpreter` is Inductor with
    the kernels of a GPU, interpreted on a CPU.
    """
    mode: str | None = None
    """The `mode` argument of `torch.compile`, such as `max-autotune`."""
    options: dict[str, JsonValue] = {}
    """The `options` argument of `torch.compile`, such as `{ epilogue_fusion = false }`."""
    dynamic: bool | None = None
    """The `dynamic` argument of `torch.compile`."""
    fullgraph: bool = False
    """The `fullgraph` argument of `torch.compile`."""
    channels_last: bool = False
    """Put the weights and the 4-D inputs in the channels-last layout, for eager too."""
    uncompiled: list[str] = []
    """Patterns for the names of submodules that run eagerly, under `torch.compiler.disable`. An example is
    `layers.*.norm`.
    """
    ahead_of_time: bool = False
    """Use `torch.export` and AOTInductor in place of `torch.compile`. This applies to inference only."""
    compiled_autograd: bool = False
    """Capture the backward pass too, with compiled autograd. This applies to training only."""
    compiled_optimizer: bool = False
    """End the step with a compiled AdamW update. This applies to training only."""
    parallel: Literal["ddp", "fsdp"] | None = None
    """Run on several ranks, with DistributedDataParallel (`ddp`) or `fully_shard` (`fsdp`). This applies to the
    modes `training` and `train-loop`.
    """
    ranks: int = Field(2, ge=2, le=64)
    """The number of ranks, if `parallel` is set."""
    parallel_arguments: dict[str, JsonValue] = {}
    """Keyword arguments for DistributedDataParallel or `fully_shard`, such as `{ bucket_cap_mb = 5 }`."""
    quantize: str | None = None
    """Quantize the weights with this config class of `torchao.quantization`, such as
    `Int8DynamicActivationInt8WeightConfig`. A quantized model cannot be trained.
    """
    quantize_arguments: dict[str, JsonValue] = {}
    """Keyword arguments for that config class."""

    @property
    def builds_cpp_wrapper(self) -> bool:
        """Whether the code that launches the kernels is C++, which on a GPU needs the vendor's toolkit."""
        return self.ahead_of_time or bool(self.options.get("cpp_wrapper"))

    @property
    def is_interpreted(self) -> bool:
        """Whether Triton's interpreter runs the kernels, so that no time means anything."""
        return self.backend == TRITON_INTERPRETER

    def skip_reason(self, mode: Mode, device: DeviceName) -> str | None:
        """Return why this variant does not apply to that workload and device, or None if it does."""
        trains = WORKLOADS[mode].trains
        if self.is_interpreted and DEVICES[device].gpu:
            return "Triton's interpreter stands in for a GPU: give --device cpu, or run the default variant here"
        if self.is_interpreted and self.builds_cpp_wrapper:
            return "Triton's interpreter cannot be called from C++"
        if trains and self.options.get("freezing"):
            return "freezing turns the weights into constants, so it applies to inference only"
        if (trains or mode == GENERATE) and self.ahead_of_time:
            return "AOTInductor applies to inference only"
        if trains and self.quantize:
            return "a quantized model cannot be trained"
        if not trains and self.parallel:
            return f"{self.parallel} applies to training only: give --mode training or --mode train-loop"
        if not trains and (self.compiled_autograd or self.compiled_optimizer):
            return "a compiled backward pass or optimizer applies to training only"
        if not DEVICES[device].has_cuda_graphs and self.mode == "reduce-overhead":
            return "reduce-overhead adds CUDA graphs, which need a GPU"
        return None


BUILT_IN_VARIANTS: dict[str, VariantSettings] = {
    "default": VariantSettings(),
    "dynamic": VariantSettings(dynamic=True),
    "fullgraph": VariantSettings(fullgraph=True),
    "reduce-overhead": VariantSettings(mode="reduce-overhead"),
    "max-autotune": VariantSettings(mode="max-autotune"),
    "freezing": VariantSettings(options={"freezing": True}),
    "cpp-wrapper": VariantSettings(options={"cpp_wrapper": True}),
    "channels-last": VariantSettings(channels_last=True),
    "aot-inductor": VariantSettings(ahead_of_time=True),
    "compiled-autograd": VariantSettings(compiled_autograd=True),
    "compiled-optimizer": VariantSettings(compiled_optimizer=True),
    "ddp": VariantSettings(parallel="ddp"),
    "fsdp": VariantSettings(parallel="fsdp"),
    "int8": VariantSettings(quantize="Int8WeightOnlyConfig"),
    TRITON_INTERPRETER: VariantSettings(backend=TRITON_INTERPRETER),
}
