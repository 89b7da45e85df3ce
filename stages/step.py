"""The step that a mode runs. Only the model's own call is compiled, so nothing here can break a graph."""

import contextlib
from typing import Any

import torch

from compilewatch.contract.case import Case
from compilewatch.stages.compilers import Compiler, Function
from compilewatch.stages.internals import dynamo
from compilewatch.stages.isolation.task import parent
from compilewatch.stages.models import Program
from compilewatch.stages.tensors import cotangent, leaves

# With the usual 1e-8, Adam turns a gradient that is only rounding noise into a full step of either sign.
OPTIMIZER = {"lr": 1e-3, "eps": 1e-2}


def autocast_type(device: str) -> torch.dtype:
    return torch.float16 if device == "cuda" and not torch.cuda.is_bf16_supported(False) else torch.bfloat16


class Step:
    """Inference: the forward pass without gradients. Training: forward and backward, and in one variant AdamW."""

    def __init__(self, program: Program, case: Case, device: str, compiler: Compiler | None = None) -> None:
        self.program = program
        self._device, self._compiler = device, compiler
        self._training = case.mode == "training"
        self._autocast = autocast_type(device) if case.dtype == "autocast" else None
        self._forward: Function | None = None if compiler else program.model
        self._cotangents: dict[object, torch.Tensor] = {}
        self._module = program.model if isinstance(program.model, torch.nn.Module) else torch.nn.Module()
        self._parameters = list(self._module.parameters())
        self._attributes = list(self._tensor_attributes())
        self._update: Function | None = None
        if case.compiler.compiled_optimizer and self._parameters:
            update = torch.optim.AdamW(self._parameters, lr=OPTIMIZER["lr"], eps=OPTIMIZER["eps"]).step
            self._update = compiler.compile(update) if compiler else update

    def __call__(self) -> Any:
        if self._compiler and self._device == "cuda":
            torch.compiler.cudagraph_mark_step_begin()
        if self._training:
            self.clear_gradients()
        args, kwargs = self.program.inputs
        precision = torch.autocast(self._device, self._autocast) if self._autocast else contextlib.nullcontext()
        with torch.set_grad_enabled(self._training), precision:
            if self._forward is None:
                assert self._compiler
                self._forward = self._compiler.forward(self.program)
            outputs = self._forward(*args, **kwargs)
        parent.end_if_forked()
        if self._training:
            self._backward(outputs)
        return outputs

    def clear_gradients(self) -> None:
        for tensor in (*self._parameters, *self._differentiable_inputs().values()):
            tensor.grad = None

    def state(self) -> dict[str, dict[str, Any]]:
        """Whatever a call can change besides its outputs, by role and name."""
        args, kwargs = self.program.inputs
        parameters = dict(self._module.named_parameters())
        # An attribute that appears later is a cache, which a model may fill only when it is not compiled.
        attributes = {name: value for name, value in self._tensor_attributes().items() if name in self._attributes}
        learning = {**parameters, **self._differentiable_inputs()} if self._training else {}
        return {
            "input": dict([*leaves(args, "args"), *leaves(kwargs, "kwargs")]),
            "buffer": {**dict(self._module.named_buffers(remove_duplicate=False)), **attributes},
            "parameter": parameters,
            "gradient": {
                f"{name}.grad": torch.zeros_like(tensor) if tensor.grad is None else tensor.grad
                for name, tensor in learning.items()
                if tensor.requires_grad
            },
        }

    def _backward(self, outputs: Any) -> None:
        roots = {name: leaf for name, leaf in leaves(outputs, "output") if getattr(leaf, "requires_grad", False)}
        if not roots:
            return
        compiler = self._compiler
        compiled = compiler and compiler.variant.compiled_autograd and dynamo.compiling_backward(compiler.compile)
        cotangents = [self._cotangent(name, root) for name, root in roots.items()]
        with compiled or contextlib.nullcontext():
            torch.autograd.backward(list(roots.values()), cotangents)
        if self._update:
            self._update()

    def _cotangent(self, name: str, output: torch.Tensor) -> torch.Tensor:
        """Kept from call to call, so that drawing it is not timed, unless a backward pass has written into it."""
        key = (name, output.shape, output.dtype)
        if key not in self._cotangents or self._cotangents[key]._version:
            self._cotangents[key] = cotangent(name, output)
        return self._cotangents[key]

    def _differentiable_inputs(self) -> dict[str, torch.Tensor]:
        args, kwargs = self.program.inputs
        found = [*leaves(args, "args"), *leaves(kwargs, "kwargs")]
        return {name: leaf for name, leaf in found if getattr(leaf, "requires_grad", False) and leaf.is_leaf}

    def _tensor_attributes(self) -> dict[str, torch.Tensor]:
        return {
            f"{prefix}.{key}".lstrip("."): value
            for prefix, module in self._module.named_modules()
            for key, value in vars(module).items()
            if isinstance(value, torch.Tensor)
        }
