"""The call of a function that has no state apart from its inputs, such as a captured graph."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from compilewatch.engine.conversion import TensorConverter
from compilewatch.engine.cotangents import differentiable_outputs, seeded_cotangent
from compilewatch.engine.subjects.subject import Call
from compilewatch.engine.tensors import Function, Inputs, State, named_inputs, tensors_in, with_default_float64


def one_call(function: Function, inputs: Inputs, dtype: torch.dtype | None = None) -> Iterator[Call]:
    """Yield a call of the function on copies of these inputs, with a backward pass if one requires a gradient."""
    convert = TensorConverter(dtype=dtype, copy=True)
    args, kwargs = copy.deepcopy(inputs, {id(each): convert(each) for each in tensors_in(inputs)})
    leaves = {name: each for name, each in named_inputs((args, kwargs)).items() if getattr(each, "requires_grad", 0)}
    gradients: dict[str, torch.Tensor] = {}

    def run() -> Any:
        outputs = function(*args, **kwargs)
        if leaves and (roots := differentiable_outputs(outputs)):
            cotangents = [seeded_cotangent(name, root) for name, root in roots.items()]
            found = torch.autograd.grad([*roots.values()], [*leaves.values()], cotangents, materialize_grads=True)
            gradients.update(zip((f"{name}.grad" for name in leaves), found, strict=True))
        return outputs

    def state() -> State:
        return {"input": named_inputs((args, kwargs)), "gradient": gradients}

    yield Call(partial(with_default_float64, run) if dtype else run, state)
