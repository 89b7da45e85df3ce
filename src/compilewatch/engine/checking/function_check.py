"""Check one call of a compiled function. This needs only torch, so it can run inside a user's own program."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from compilewatch.engine.checking.checker import AccuracyChecker
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.conversion import TensorConverter
from compilewatch.engine.cotangents import differentiable_outputs, seeded_cotangent
from compilewatch.engine.devices import Device
from compilewatch.engine.process.phases import Aborted
from compilewatch.engine.seeds import restoring_generators
from compilewatch.engine.subjects.subject import Call, Subject
from compilewatch.engine.tensors import Function, Inputs, State, named_inputs, tensors_in, with_default_float64


def check_function(eager: Function, compiled: Function, inputs: Inputs, device: Device) -> Verdict:
    """Return the verdict on `compiled` for these args and kwargs, which are left unchanged, as are the generators.

    The gradients of the inputs that require one are checked too. Both functions are called several times, so all that
    they change must be among the inputs, as it is for a captured graph. For code with other state, or for several
    calls in a row, give `AccuracyChecker` your own `Call`s.
    """
    try:
        with restoring_generators():
            calls = partial(one_call, eager, inputs)
            subject = Subject(calls, partial(calls, torch.float64), partial(one_call, compiled, inputs), device)
            return AccuracyChecker(subject).check()
    except Aborted as failure:
        return Verdict(failure.status, str(failure))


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
