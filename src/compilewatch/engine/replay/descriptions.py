"""Put into plain values what a program can tell about an object apart from its parts, so that it can be compared.

A saved call's model file has a copy of this code.
"""

import enum
import pickle
import random
import types
import zlib
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

import torch

from compilewatch.engine.internals.operators import outside_dispatch_modes
from compilewatch.engine.internals.replay import is_global_generator
from compilewatch.engine.internals.tensor_kinds import takes_a_gradient
from compilewatch.engine.replay.refusal import Unavailable
from compilewatch.engine.replay.shared_objects import SilentStream

_NAMED = (type, types.FunctionType, types.BuiltinFunctionType, types.ModuleType)
_PRINTED = (torch.dtype, torch.device, torch.layout, torch.memory_format, range)
_CONSTANTS = frozenset([type(None), bool, int, str, bytes])  # a float may differ by rounding


class LengthPath(str):
    """The path of a container's length. An empty container lists none."""

    @classmethod
    def of(cls, path: str) -> str:
        return cls(f"len({path})")


class RequiresGradPath(str):
    """The path of a tensor's `requires_grad`, and not of another object's attribute with that name."""


def type_path(path: str) -> str:
    return f"the type of {path}"


def describe_tensor(tensor: torch.Tensor, path: str) -> dict[str, Any]:
    kind = type(tensor)
    name = "Tensor" if kind.__module__.partition(".")[0] == "torch" else kind.__name__
    name += "" if tensor.layout == torch.strided else f" in {tensor.layout}"
    return {type_path(path): name, RequiresGradPath(f"{path}.requires_grad"): takes_a_gradient(tensor)}


def describe_object(value: Any, path: str) -> dict[str, Any]:
    """Describe anything but a tensor. This runs none of the program's code."""
    kind = type(value)
    if kind in (Unavailable, SilentStream) or hasattr(kind, "__next__"):  # Dynamo has its own kinds of iterator
        return {}
    if kind.__module__ == "numpy":  # Dynamo makes a scalar an array without dimensions
        return {path: value.item()} if getattr(value, "ndim", None) == 0 and value.dtype.kind in "biufc" else {}
    described: dict[str, Any] = {type_path(path): kind.__name__}
    if issubclass(kind, dict):
        keys = OrderedDict.keys(value) if issubclass(kind, OrderedDict) else dict.keys(value)
        described[f"the list of keys of {path}"] = repr(_constants(keys))
    elif kind in (set, frozenset):
        described[f"the content of {path}"] = repr(sorted(_constants(value), key=repr))
    elif issubclass(kind, enum.Enum):
        described[path] = value._name_
    elif issubclass(kind, _NAMED):
        described[path] = vars(value).get("__name__") if issubclass(kind, types.ModuleType) else value.__name__
    elif kind in _PRINTED:
        described[path] = str(value)
    elif has_hidden_state(kind) and not is_global_generator(value):
        described[f"the state of {path}"] = f"{zlib.crc32(_hidden_state(value)):08x}"
    return described


def has_hidden_state(kind: type) -> bool:
    """Return whether this is a class written in C whose objects change, and can be copied whole."""
    return issubclass(kind, random.Random | torch.Generator | bytearray) or kind.__module__.startswith("numpy.random")


def _hidden_state(value: Any) -> bytes:
    if isinstance(value, torch.Generator):
        with outside_dispatch_modes():
            return bytes(value.get_state().tolist())
    return pickle.dumps(random.Random.getstate(value) if isinstance(value, random.Random) else value)


def _constants(values: Iterable[Any]) -> list[Any]:
    return [each for each in list(values) if _is_constant(each)]


def _is_constant(value: Any) -> bool:
    return type(value) in _CONSTANTS or (type(value) is tuple and all(map(_is_constant, value)))
