"""How to compile, and the one place that spells it: as keywords of torch.compile, as Python and as TOML."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from compilewatch.engine.internals.compile_modes import mode_options

# Each backend stops the compiler after its layer, and runs the graph eagerly from there.
LAYER_BACKENDS = {
    "export": "export",
    "dynamo": "eager",
    "aot_autograd": "aot_eager",
    "decompositions": "aot_eager_decomp_partition",
}
COMPILE_KEYWORDS = ("backend", "mode", "options", "dynamic", "fullgraph")


@dataclass(frozen=True)
class Variant:
    """The fields are the keys of a `[custom_variants.NAME]` table, which contract/variants.py describes."""

    backend: Any = "inductor"  # a registered name, "module:function" or a callable
    mode: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    dynamic: bool | None = None
    fullgraph: bool = False
    channels_last: bool = False
    uncompiled: list[str] = field(default_factory=list)
    ahead_of_time: bool = False
    compiled_autograd: bool = False
    compiled_optimizer: bool = False
    parallel: str | None = None
    ranks: int = 2
    parallel_arguments: dict[str, Any] = field(default_factory=dict)
    quantize: str | None = None
    quantize_arguments: dict[str, Any] = field(default_factory=dict)
    lowers_thresholds: bool = False  # not a key: it marks the interpreter's second check, with large tensors' kernels

    @property
    def asks_for_cuda_graphs(self) -> bool:
        return bool(self.options.get("triton.cudagraphs", self.mode in ("reduce-overhead", "max-autotune")))

    @property
    def is_interpreted(self) -> bool:
        """Whether Inductor generates a GPU's kernels, for Triton's interpreter. `Model.compiler` arranges that."""
        return bool(self.backend == "triton-interpreter")

    @property
    def uses_inductor(self) -> bool:
        return self.backend == "inductor" or self.is_interpreted

    @property
    def backend_module(self) -> str | None:
        """The module to import, if the backend is given as "module:function"."""
        is_path = isinstance(self.backend, str) and ":" in self.backend
        return self.backend.partition(":")[0] if is_path else None

    def with_backend(self, backend: Any) -> "Variant":
        """Return the variant with another backend, and without the settings that were meant for its own."""
        return replace(self, backend=backend, mode=None, options={}, ahead_of_time=False)

    def without_implied_cuda_graphs(self) -> "Variant":
        """Return the variant without the CUDA graphs that max-autotune turns on, unless its options ask for them."""
        return replace(self, mode="max-autotune-no-cudagraphs") if self.mode == "max-autotune" else self

    def without_cuda_graphs(self) -> "Variant":
        """Return the variant with all its settings but CUDA graphs."""
        variant = replace(self, mode=None) if self.mode == "reduce-overhead" else self.without_implied_cuda_graphs()
        if variant.asks_for_cuda_graphs:
            return replace(variant, options=self.options | {"triton.cudagraphs": False})
        return variant

    def inductor_options(self) -> dict[str, Any]:
        """Return the options that the mode stands for, together with the given ones."""
        return (mode_options(self.mode) if self.mode else {}) | self.options

    def compile_keywords(self) -> dict[str, Any]:
        """Return the keywords for torch.compile, without those that have their default."""
        keywords = {key: value for key, value in self.changed_fields().items() if key in COMPILE_KEYWORDS}
        if self.is_interpreted:
            del keywords["backend"]
        if self.mode and self.options:  # torch.compile does not take both
            del keywords["mode"]
            keywords["options"] = self.inductor_options()
        return keywords

    def changed_fields(self) -> dict[str, Any]:
        defaults = vars(Variant())
        return {key: value for key, value in vars(self).items() if value != defaults[key]}

    def compile_call(self, name: str) -> str:
        """Return the expression that compiles the variable with this name."""
        texts = {key: repr(value) for key, value in self.compile_keywords().items()}
        if self.backend_module:
            texts["backend"] = self.backend.replace(":", ".")
        arguments = [name, *(f"{key}={text}" for key, text in texts.items())]
        return f"torch.compile({', '.join(arguments)})"

    def as_python(self) -> str:
        """Return the lines that compile `model` in this way."""
        lines = ["import fnmatch"] if self.uncompiled else []
        if self.options.get("freezing"):
            advice = "for inference under torch.no_grad(), with fixed weights"
            lines.append(f"torch._inductor.config.freezing = True  # {advice}")
        if self.channels_last:
            lines.append("model.to(memory_format=torch.channels_last)  # and each input that has four dimensions")
        if self.uncompiled:
            lines += [
                "for name, module in model.named_modules():",
                f"    if any(fnmatch.fnmatchcase(name, pattern) for pattern in {self.uncompiled}):",
                "        module.forward = torch.compiler.disable(module.forward)",
            ]
        return "\n".join([*lines, f"model = {self.compile_call('model')}"])

    def as_toml(self, name: str) -> str:
        """Return the config's table for this variant."""
        lines = [f"{key} = {_toml_value(value)}" for key, value in self.changed_fields().items()]
        return "\n".join([f"[custom_variants.{name}]", *lines])


def _toml_value(value: object) -> str:
    if isinstance(value, dict):
        items = (f"{_toml_value(key)} = {_toml_value(inner)}" for key, inner in value.items())
        return "{ " + ", ".join(items) + " }"
    return json.dumps(value, ensure_ascii=False)
