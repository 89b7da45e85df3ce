"""A function or module that the user has already built, with its arguments, as `compilewatch.check` gets them."""

import contextlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.conversion import TensorConverter
from compilewatch.engine.cotangents import differentiable_outputs
from compilewatch.engine.internals.replay import as_intermediate
from compilewatch.engine.internals.separate_compiles import SeparateCompiles, without_reusing_code
from compilewatch.engine.process.phases import Aborted, own_work
from compilewatch.engine.subjects.instance import ModelInstance, ModelSettings
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.subjects.reachable import Reachable
from compilewatch.engine.subjects.workloads.base import Workload
from compilewatch.engine.subjects.workloads.training import Training
from compilewatch.engine.tensors import Function, State


@dataclass(frozen=True, kw_only=True)
class GivenModel(Model):
    """A fresh instance of it is the user's own objects, with copies of their tensors in place during each step."""

    original: Reachable
    autocast: torch.dtype | None
    compiles: SeparateCompiles
    forces_eager: bool = True  # whether the parts that the user has compiled run eagerly in eager's runs
    more_keywords: dict[str, Any] = field(default_factory=dict)  # for torch.compile, beyond those of a variant

    def settings(self) -> ModelSettings:
        return replace(super().settings(), autocast=self.autocast)

    def new_workload(self, compiler: Compiler | None = None, *, float64: bool = False) -> Workload:
        settings = replace(self.settings(), autocast=None) if float64 else self.settings()
        with own_work("copying the weights and inputs"):
            context = without_reusing_code if compiler else self._running_eagerly
            return _GivenCall(self.original, settings, compiler, context, torch.float64 if float64 else None)

    def compiler(self, folder: Path, backend: Any = None) -> Compiler:
        self.compiles.forget()
        keywords = self.compiles.keywords | self.more_keywords
        return replace(super().compiler(folder, backend), reset=self.compiles.forget, more_keywords=keywords)

    def _running_eagerly(self) -> Any:
        return torch.compiler.set_stance("force_eager") if self.forces_eager else contextlib.nullcontext()


class _GivenCall(Training):
    """One call, and a backward pass if an output needs a gradient. A gradient that is None stays None."""

    def __init__(
        self,
        original: Reachable,
        settings: ModelSettings,
        compiler: Compiler | None,
        context: Function,
        dtype: torch.dtype | None,
    ) -> None:
        super().__init__(ModelInstance(original.call[0], ((), {}), None, settings), compiler)
        self._original, self._context = original, context  # it is entered around each step
        self._convert = TensorConverter(dtype=dtype, copy=True)
        self._gradients: dict[str, torch.Tensor | None] = {}
        self._keep(original.with_tensors(self._copy))

    def step(self) -> Any:
        try:
            with own_work("putting copies of the tensors in place"):
                leaves = self._put_in_place()
            with self._context():
                outputs = self._call_and_differentiate(leaves)
            with own_work("reading the model's state"):
                self._keep(Reachable(self._original.call))
            return outputs
        finally:
            self._original.put_back()

    def state(self) -> State:
        state: State = {"input": {}, "buffer": {}, "parameter": {}}
        for path, (role, value) in self._reachable.leaves.items():
            # What appears later is a cache, which a model may fill only when it is not compiled.
            if role == "input" or path in self._original.leaves:
                state[role][path] = value
                if torch.is_tensor(value) and value.is_leaf and value.grad is not None and not self._gradients:
                    state["buffer"][f"{path}.grad"] = value.grad  # the call may be an optimizer's step
        return state | {"gradient": self._gradients} if self._gradients else state

    def _copy(self, tensor: torch.Tensor) -> torch.Tensor:
        if torch.nn.parameter.is_lazy(tensor):
            raise Aborted("skipped", "the model has lazy parameters: call it once before the check")
        result = self._convert(tensor)
        if not result.is_leaf:  # the copy of a special kind of tensor still leads back to the original
            result = result.detach().requires_grad_()
        if isinstance(tensor, torch.nn.Parameter) and not isinstance(result, torch.nn.Parameter):
            result = torch.nn.Parameter(result, tensor.requires_grad)
        vars(result).update(vars(tensor) | vars(result))  # such as the marks of `mark_dynamic`
        if tensor.is_leaf and tensor.grad is not None:
            result.grad = self._convert(tensor.grad.detach())
        return result if tensor.is_leaf else as_intermediate(result)

    def _keep(self, reachable: Reachable) -> None:
        """Make this the state of the next step. The check changes the inputs through `instance`."""
        self._reachable = reachable
        inputs = [value for role, value in reachable.leaves.values() if role == "input" and torch.is_tensor(value)]
        self._inputs, self.instance.inputs = inputs, (tuple(inputs), {})

    def _put_in_place(self) -> dict[str, torch.Tensor]:
        """Return the tensors in which gradients will end up, by path."""
        new_inputs: dict[int, torch.Tensor] = dict(zip(map(id, self._inputs), self.instance.inputs[0], strict=True))
        leaf_of: dict[int, torch.Tensor] = {}

        def cut_off(tensor: torch.Tensor) -> torch.Tensor:
            """Keep this step's backward pass from running on into an earlier step."""
            tensor = new_inputs.get(id(tensor), tensor)
            if tensor.is_leaf:
                return tensor
            leaf = tensor.detach().requires_grad_()
            leaf_of[id(result := as_intermediate(leaf))] = leaf
            return result

        reachable = self._reachable.with_tensors(cut_off)
        reachable.put_back()
        for encoder in reachable.instances_of(torch.nn.TransformerEncoder):
            encoder.use_nested_tensor = False  # that zeroes the padded positions, and Dynamo does not trace it
        tensors = {path: value for path, (_, value) in reachable.leaves.items() if torch.is_tensor(value)}
        return {path: leaf_of.get(id(each), each) for path, each in tensors.items() if each.requires_grad}

    def _call_and_differentiate(self, leaves: dict[str, torch.Tensor]) -> Any:
        self.instance.model, args, kwargs = self._original.call
        own_gradients: list[torch.Tensor] = []  # a whole training step makes its own backward pass
        with contextlib.ExitStack() as hooks:
            for leaf in leaves.values():
                hooks.callback(leaf.register_post_accumulate_grad_hook(own_gradients.append).remove)
            outputs = self.forward((args, kwargs))
        roots = differentiable_outputs(outputs) if self.instance.settings.trains and not own_gradients else {}
        if roots:
            for leaf in leaves.values():
                leaf.grad = None
            self.backward(list(roots.values()), [self._cotangent(name, root) for name, root in roots.items()])
        if roots or own_gradients:
            self._gradients = {
                f"{path}.grad": leaf.grad for path, leaf in leaves.items() if path in self._original.leaves
            }
        return outputs
