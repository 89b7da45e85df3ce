"""The training workload."""

import contextlib
from typing import Any

import torch

from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.cotangents import differentiable_outputs, seeded_cotangent
from compilewatch.engine.internals.tracing import write_count
from compilewatch.engine.subjects.instance import ModelInstance
from compilewatch.engine.subjects.workloads.base import Workload
from compilewatch.engine.subjects.workloads.parallel import parallelize
from compilewatch.engine.tensors import Function, State, named_inputs


class Training(Workload):
    """One forward and one backward pass. With the variant `compiled-optimizer`, an AdamW update follows."""

    def __init__(self, instance: ModelInstance, compiler: Compiler | None = None) -> None:
        super().__init__(instance, compiler)
        if instance.settings.variant.parallel:
            instance.model = parallelize(self.module, instance.settings)
        self._parameters = list(self.module.parameters())
        self._cotangents: dict[object, torch.Tensor] = {}
        self._update = self._new_update()

    def step(self) -> Any:
        self.reset()
        outputs = self.forward()
        if saved := self.instance.as_in_program:
            roots, cotangents = saved.backward_arguments(outputs)
        else:
            named = differentiable_outputs(outputs)
            roots, cotangents = list(named.values()), [self._cotangent(name, root) for name, root in named.items()]
        if roots:
            self.backward(roots, cotangents)
            if self._update:
                self._update()
        return outputs

    def backward(self, roots: list[torch.Tensor], cotangents: list[torch.Tensor] | None = None) -> None:
        with self.compiler.backward_context() if self.compiler else contextlib.nullcontext():
            torch.autograd.backward(roots, cotangents)

    def objective(self, outputs: Any) -> float:
        roots = differentiable_outputs(outputs)
        return sum(float((root.detach().double() * self._cotangent(name, root)).sum()) for name, root in roots.items())

    def state(self) -> State:
        state = super().state()
        state["gradient"] = {
            f"{name}.grad": torch.zeros_like(tensor) if tensor.grad is None else tensor.grad
            for name, tensor in (state["parameter"] | self._differentiable_inputs()).items()
            if tensor.requires_grad
        }
        return state

    def reset(self) -> None:
        for tensor in (*self._parameters, *self._differentiable_inputs().values()):
            tensor.grad = None

    def _new_update(self) -> Function | None:
        if not (self.instance.settings.variant.compiled_optimizer and self._parameters):
            return None
        # With the usual eps of 1e-8, Adam turns a gradient that is only rounding noise into a full step.
        update = torch.optim.AdamW(self._parameters, lr=1e-3, eps=1e-2).step
        return self.compiler.compile(update) if self.compiler else update

    def _cotangent(self, name: str, output: torch.Tensor) -> torch.Tensor:
        """Return an output's cotangent. It is reused, so that drawing it is not timed, unless it was written into."""
        key = (name, output.shape, output.dtype)
        if key not in self._cotangents or write_count(self._cotangents[key]):
            self._cotangents[key] = seeded_cotangent(name, output)
        return self._cotangents[key]

    def _differentiable_inputs(self) -> dict[str, torch.Tensor]:
        inputs = named_inputs(self.instance.inputs)
        return {name: leaf for name, leaf in inputs.items() if getattr(leaf, "requires_grad", False) and leaf.is_leaf}
