"""One built model with its inputs. Repro scripts copy this code, so its settings are plain values."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import torch

from compilewatch.engine.conversion import move_to
from compilewatch.engine.process.phases import exit_if_forked, own_work
from compilewatch.engine.ranks import own_rank
from compilewatch.engine.seeds import seed_all
from compilewatch.engine.subjects.quantization import quantize_model
from compilewatch.engine.tensors import Function, Inputs, batch_size_of, plain_parts, tensors_in, with_batch_size
from compilewatch.engine.variant import Variant

InputChange = Literal[
    "same",  # as in the call before
    "rolled",  # with the elements of one tensor moved along by one
    "other",  # the model's other_inputs()
    "longer",  # those, or else a batch with one more row
    "random",  # with normally distributed values
    "large",  # the same, and ten times as large
]


@dataclass(frozen=True)
class ModelSettings:
    """How to build and run a model."""

    source: dict[str, Any]  # which model
    batch_size: int | None
    trains: bool
    device: str
    dtype: torch.dtype | None  # None leaves the model as it was built
    autocast: torch.dtype | None
    variant: Variant
    mode: str = "inference"
    workload: dict[str, Any] = field(default_factory=dict)  # the settings of `mode`, if it has any

    def seed(self, step: int = 0) -> int:
        """Return the seed of the build, or of a step of a loop. Each rank has its own, and so its own inputs."""
        return int(step + 100_003 * self.workload.get("seed", 0) + 1_000_000_007 * own_rank()) % 2**32


@dataclass
class ModelInstance:
    """A model and the inputs of its next call."""

    model: Function
    inputs: Inputs
    other_inputs: Callable[[], Inputs] | None
    settings: ModelSettings
    hooks: dict[str, Function] = field(default_factory=dict)  # the optional functions of a model file, by name
    move_inputs: Callable[[Inputs], Inputs] = lambda inputs: inputs  # to the model's device and dtype

    @property
    def as_in_program(self) -> Any:
        """For a call that `watch` saved, what its program did around it. For any other model, None."""
        return _as_in_program(self.model)

    def change_inputs(self, change: InputChange) -> bool:
        """Prepare the inputs of the next call. Return False if this model has no such inputs."""
        if change == "rolled":
            _roll_one_input(self.inputs)
        elif change in ("random", "large"):
            _randomize_inputs(self.inputs, 1 if change == "random" else 10)
        elif change != "same" and self.other_inputs:
            seed_all(self.settings.seed())
            self.inputs = self.other_inputs()
        elif change == "longer" and (size := batch_size_of(self.inputs)):
            self.inputs = with_batch_size(self.inputs, size + 1)
        elif change != "same":
            return False
        return True


def build_instance(build: Function, settings: ModelSettings, *, float64: bool = False) -> ModelInstance:
    """Call a model source's `build` with a fixed seed, and move what it returns to the device and dtype.

    A float64 instance is rounded to the case's dtype first, so that it starts from the same numbers as the others.
    """
    size, device, variant = settings.batch_size, settings.device, settings.variant
    if float64 and variant.quantize:
        raise TypeError("a quantized model has no float64 form")
    seed_all(settings.seed())
    model, args, kwargs, hooks = build(**settings.source, batch_size=size, trains=settings.trains, device=device)
    exit_if_forked()
    if isinstance(model, torch.nn.Module):
        model.train(settings.trains)

    saved = _as_in_program(model)

    def move(model: object, inputs: Inputs) -> Any:
        with own_work("moving the model and its inputs to the device and dtype"):
            if saved:  # each of its tensors stays on the kind of device that it was on
                dtype = torch.float64 if float64 else settings.dtype
                if dtype:
                    saved.convert(dtype)
                return move_to(None, inputs, None, dtype)
            inputs = move_to(model, inputs, device, settings.dtype, variant.channels_last)
            return move_to(model, inputs, device, torch.float64) if float64 else inputs

    inputs = (args, kwargs)
    if size and size != batch_size_of(inputs) and settings.source["kind"] in ("file", "module"):
        inputs = with_batch_size(inputs, size)  # the user's build() may not take a batch size
    inputs = move(model, inputs)
    if variant.quantize:
        quantize_model(model, variant.quantize, variant.quantize_arguments)
    other_inputs = (lambda: move(None, (hooks["other_inputs"](), kwargs))) if "other_inputs" in hooks else None
    settings = replace(settings, autocast=None) if float64 else settings
    return ModelInstance(model, inputs, other_inputs, settings, hooks, lambda inputs: move(None, inputs))


def _as_in_program(model: object) -> Any:
    return getattr(model, "__dict__", {}).get("as_in_program")


def shift_first_input(inputs: Inputs, places: int) -> None:
    """Move the first input's elements along, in place. That makes a new batch whose values are known to be valid."""
    for tensor in _changeable_values(inputs)[:1]:
        tensor.copy_(tensor.flatten().roll(places).view(tensor.shape))


def _roll_one_input(inputs: Inputs) -> None:
    """Roll one input in place, so that a stale result shows. Its range of values and its layout stay the same."""
    for tensor in _changeable_values(inputs):
        for dim in reversed(range(tensor.dim())):
            if not torch.equal(rolled := tensor.roll(1, dim), tensor):
                tensor.copy_(rolled)
                return


def _randomize_inputs(inputs: Inputs, scale: int) -> None:
    """Overwrite the inputs with values that every dtype can hold. Integers may be indices, so they keep their range."""
    generator = torch.Generator().manual_seed(scale)
    for tensor in _changeable_values(inputs):
        if tensor.is_floating_point() or tensor.is_complex():
            tensor.copy_((scale * torch.randn(tensor.shape, generator=generator, dtype=torch.float32)).bfloat16())
        elif tensor.dtype != torch.bool and _has_no_repeats(tensor):
            # If an index that is written to occurs twice, either write may win. So different values stay different.
            low, high = int(tensor.min()), int(tensor.max())
            tensor.copy_(torch.where(tensor == high, low, tensor + 1))
        else:
            tensor.copy_(tensor.flatten()[torch.randint(tensor.numel(), tensor.shape, generator=generator)])


def _has_no_repeats(tensor: torch.Tensor) -> bool:
    """Return whether there is a dimension along which no value occurs twice."""
    dims = (dim for dim in range(tensor.dim()) if tensor.size(dim) > 1)
    return any(bool(tensor.sort(dim).values.diff(dim=dim).all()) for dim in dims)


def _changeable_values(inputs: Inputs) -> list[torch.Tensor]:
    """Return views of the inputs' values that can be written without autograd noticing."""
    parts = [part for tensor in tensors_in(inputs) for part in plain_parts(tensor)[:1]]
    views = [part.data for part in parts if not part.is_quantized]
    # An expanded dimension holds one element, and torch refuses to write it more than once.
    return [view[tuple(slice(None if stride else 1) for stride in view.stride())] for view in views]
