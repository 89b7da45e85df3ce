"""The base class of the workloads. Repro scripts copy it and its subclasses; see scripts/copy_source.py."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.process.phases import exit_if_forked
from compilewatch.engine.subjects.instance import InputChange, ModelInstance
from compilewatch.engine.subjects.subject import Call
from compilewatch.engine.tensors import Function, Inputs, State, named_inputs, with_default_float64


class Workload(ABC):
    """Runs one step of a model at a time, eagerly or with a compiler.

    Only the model's own call is compiled, so nothing in a workload can cause a graph break.
    """

    has_ordered_outputs = False  # whether each output builds on those before, so that the first wrong one is named

    def __init__(self, instance: ModelInstance, compiler: Compiler | None = None) -> None:
        self.instance, self.compiler = instance, compiler
        self.module = instance.model if isinstance(instance.model, torch.nn.Module) else torch.nn.Module()
        if compiler:
            compiler.disable_in(self.module)
        self._compiled_model: Function | None = None
        # An attribute that appears later is a cache, which a model may fill only when it is not compiled.
        self._initial_names = set(self._tensor_attributes())

    @abstractmethod
    def step(self) -> Any:
        """Run one step on `instance.inputs`, and return its outputs. This is what is checked and timed."""

    def model_step(self) -> Any:
        """Run the part of a step that is the model's own. Coverage counts its operators."""
        return self.step()

    def timings(self) -> dict[str, float]:
        """Return further fields of `Performance` that the steps so far have measured."""
        return {}

    def state(self) -> State:
        """Return everything that a step can change, apart from its outputs."""
        attributes = {name: each for name, each in self._tensor_attributes().items() if name in self._initial_names}
        if saved := self.instance.as_in_program:
            attributes |= saved.blamed_state()
        return {
            "input": named_inputs(self.instance.inputs),
            "buffer": {**dict(self.module.named_buffers(remove_duplicate=False)), **attributes},
            "parameter": dict(self.module.named_parameters()),
        }

    def reset(self) -> None:  # noqa: B027
        """Release what the last step left behind, such as gradients."""

    def objective(self, outputs: Any) -> float:
        """Return the number whose gradients a step computed, given its outputs. Only training has such a number."""
        return 0

    def follow(self, schedule: list[InputChange], last_call: int | None = None) -> Iterator[int]:
        """Set the inputs for each call of the schedule that this model has inputs for, and yield its number."""
        call = 0
        for change in schedule:
            if call != last_call and self.instance.change_inputs(change):
                call += 1
                yield call

    def calls(
        self, schedule: list[InputChange], *, float64: bool = False, reuses_outputs: bool = False
    ) -> Iterator[Call]:
        """Yield a call of `step` for each entry of the schedule."""
        step = partial(with_default_float64, self.step) if float64 else self.step
        for _ in self.follow(schedule):
            yield Call(step, self.state, reuses_outputs)

    def run_schedule(self, schedule: list[InputChange]) -> None:
        for _ in self.follow(schedule):
            self.step()

    def forward(self, inputs: Inputs | None = None, *, with_gradients: bool = True) -> Any:
        """Call the model once, by default on `instance.inputs`. The first call compiles it."""
        args, kwargs = inputs or self.instance.inputs
        with self.call_context(with_gradients=with_gradients):
            if not self.compiler:
                return self.instance.model(*args, **kwargs)
            self.compiler.mark_step()
            if self._compiled_model is None:
                self._compiled_model = self.compiler.compile_model(self.instance.model, self.instance.inputs)
                if saved := self.instance.as_in_program:
                    saved.make_earlier_calls(self._compiled_model, (args, kwargs))
            return self._compiled_model(*args, **kwargs)

    @contextlib.contextmanager
    def call_context(self, *, with_gradients: bool) -> Iterator[None]:
        """Enable gradients if the mode trains, and autocast if the case asks for it."""
        settings = self.instance.settings
        autocast = torch.autocast(settings.device, settings.autocast) if settings.autocast else contextlib.nullcontext()
        saved = self.instance.as_in_program
        as_in_program = saved.context() if saved else contextlib.nullcontext()
        with torch.set_grad_enabled(settings.trains and with_gradients), autocast, as_in_program:
            yield
        exit_if_forked()

    def _tensor_attributes(self) -> dict[str, torch.Tensor]:
        """Return the tensors that modules hold as plain attributes, not as parameters or buffers."""
        return {
            f"{prefix}.{key}".lstrip("."): value
            for prefix, module in self.module.named_modules()
            for key, value in vars(module).items()
            if isinstance(value, torch.Tensor)
        }
