"""Named ways to compile."""

from pydantic import JsonValue

from compilewatch.contract.base import Frozen
from compilewatch.contract.names import Device, Mode


class Variant(Frozen):
    """The first five are torch.compile's arguments. `backend` is a registered name or `module:function`."""

    backend: str = "inductor"
    mode: str | None = None
    options: dict[str, JsonValue] = {}
    dynamic: bool | None = None
    fullgraph: bool = False
    channels_last: bool = False
    ahead_of_time: bool = False
    compiled_autograd: bool = False
    compiled_optimizer: bool = False

    def obstacle(self, mode: Mode, device: Device) -> str | None:
        """Why this variant cannot apply, if it cannot."""
        if mode == "training" and self.options.get("freezing"):
            return "freezing turns the weights into constants, so it applies to inference only"
        if mode == "training" and self.ahead_of_time:
            return "AOTInductor applies to inference only"
        if mode == "inference" and (self.compiled_autograd or self.compiled_optimizer):
            return "a compiled backward pass or optimizer applies to training only"
        if device == "cpu" and self.mode == "reduce-overhead":
            return "reduce-overhead adds CUDA graphs, which need a GPU"
        return None


BUILT_IN: dict[str, Variant] = {
    "default": Variant(),
    "dynamic": Variant(dynamic=True),
    "fullgraph": Variant(fullgraph=True),
    "reduce-overhead": Variant(mode="reduce-overhead"),
    "max-autotune": Variant(mode="max-autotune"),
    "freezing": Variant(options={"freezing": True}),
    "cpp-wrapper": Variant(options={"cpp_wrapper": True}),
    "channels-last": Variant(channels_last=True),
    "aot-inductor": Variant(ahead_of_time=True),
    "compiled-autograd": Variant(compiled_autograd=True),
    "compiled-optimizer": Variant(compiled_optimizer=True),
}
