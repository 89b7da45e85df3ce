"""Get at the places where numbers leave torch, and at the weights that a program trains."""

import contextlib
import functools
import gc
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar
from unittest.mock import patch

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

_READS = ("item", "tolist", "numpy", "__float__", "__int__", "__format__", "__repr__", "__array__")
# Each takes what is to be saved first. Programs import the public functions by name, so those cannot be replaced.
_SAVERS = (
    ("torch.serialization", "_save"),
    ("safetensors.torch", "_flatten"),
    ("safetensors.torch", "_flatten_as_ptr"),
)
Found = TypeVar("Found")


@contextlib.contextmanager
def intercept_outlets(
    on_read: Callable[[Any], None], on_save: Callable[[Any], None], on_step: Callable[[Any], None]
) -> Iterator[None]:
    """Announce each tensor that is read, each object that is saved, and each optimizer that is about to step.

    Dynamo would trace these wrappers, so leave the context before a compiled function is called.
    """
    savers = [(sys.modules[module], name) for module, name in _SAVERS if hasattr(sys.modules.get(module), name)]
    with contextlib.ExitStack() as stack:
        for name in _READS:
            stack.enter_context(patch.object(torch.Tensor, name, _announcing(getattr(torch.Tensor, name), on_read)))
        for module, name in savers:
            stack.enter_context(patch.object(module, name, _announcing(getattr(module, name), on_save)))
        stack.enter_context(register_optimizer_step_pre_hook(lambda optimizer, args, kwargs: on_step(optimizer)))
        yield


def _announcing(function: Callable[..., Any], announce: Callable[[Any], None]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(first: Any, /, *args: Any, **kwargs: Any) -> Any:
        announce(first)
        return function(first, *args, **kwargs)

    return wrapper


def live_instances(kind: type[Found]) -> list[Found]:
    # Not `isinstance`, which asks lazy objects for their class and so runs their code.
    return [each for each in gc.get_objects() if issubclass(type(each), kind)]


def weight_names() -> dict[int, str]:
    """Return each weight's name in the outermost module that holds it, by its id."""
    names: dict[int, str] = {}
    modules = [each for each in live_instances(torch.nn.Module) if "_modules" in vars(each)]
    inner = {id(child) for each in modules for child in each._modules.values()}
    for module in (each for each in modules if id(each) not in inner):
        names |= {id(weight): name.replace("_orig_mod.", "") for name, weight in module.named_parameters()}
    return names


def unsharded_weights() -> dict[int, torch.Tensor]:
    """Return the whole weights that FSDP2 computes with, by the id of the shard that the optimizer has."""
    module = sys.modules.get("torch.distributed.fsdp._fully_shard._fsdp_param")
    found = live_instances(module.FSDPParam) if module else []
    return {id(each.sharded_param): each._unsharded_param for each in found if hasattr(each, "_unsharded_param")}
