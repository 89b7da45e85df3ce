"""Tell which functions carry data with them, in a closure or a default. A replay must run copies of those."""

import dis
import functools
import types
from collections.abc import Iterator
from typing import Any

import torch

from compilewatch.engine.origins import Origin, origin_of_file, origin_of_module
from compilewatch.engine.replay.refusal import CannotCheck

PLAIN = frozenset([type(None), bool, int, float, complex, str, bytes, range, slice, object, types.EllipsisType])
# The kinds of class member that wrap functions, each with the attributes that its constructor takes.
METHOD_WRAPPERS: dict[type, tuple[str, ...]] = {
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    functools.cached_property: ("func",),
}
_NAMESPACES = (type, types.ModuleType, types.FunctionType)


def holds_data(member: Any) -> bool:
    """Return whether a function, or a method in a wrapper, carries anything but constants and code."""
    return any(_holds_data_itself(each) for each in carried_code(member) if type(each) is types.FunctionType)


def carried_code(member: Any) -> Iterator[Any]:
    """Yield a function or a method, and the functions, classes and modules that it carries, at any depth."""
    if type(member) is types.FunctionType:
        yield from _carried_code(member, set())
    for name in METHOD_WRAPPERS.get(type(member), ()):
        yield from carried_code(getattr(member, name))


class KnownCode:
    """Refuses a closure of the user's that a replay reaches by a way that was not copied, such as a global hook."""

    def __init__(self) -> None:
        self._known: set[types.CodeType] = set()

    def add(self, function: types.FunctionType) -> None:
        """Note a function that was copied, or that needs no copy."""
        self._known.add(function.__code__)

    def require_private_closure(self, frame: types.FrameType) -> None:
        code = frame.f_code
        self._known.update(each for each in code.co_consts if type(each) is types.CodeType)  # the replay makes these
        if code in self._known or not code.co_freevars or origin_of_file(code.co_filename) is not Origin.USER:
            return
        rebound = {each.argval for each in dis.get_instructions(code) if each.opname == "STORE_DEREF"}
        for name in code.co_freevars:
            kind = type(frame.f_locals.get(name))
            # A write to one of the program's tensors is stopped at the operator.
            if name in rebound or not (kind in PLAIN or issubclass(kind, (*_NAMESPACES, torch.Tensor))):
                raise CannotCheck(f"it reaches {code.co_name}(), whose variable {name} could not be copied")


def _carried_code(value: Any, seen: set[int]) -> Iterator[Any]:
    if issubclass(type(value), _NAMESPACES) and id(value) not in seen:
        seen.add(id(value))
        yield value
        for each in (*closed_over(value), *_defaults(value)) if type(value) is types.FunctionType else ():
            yield from _carried_code(each, seen)


def _holds_data_itself(function: types.FunctionType) -> bool:
    # Even a number in a closure can be rebound, with `nonlocal`.
    has_variables = any(not issubclass(type(each), _NAMESPACES) for each in closed_over(function))
    return has_variables or not all(map(_is_constant_default, _defaults(function)))


def _is_constant_default(value: Any) -> bool:
    kind = type(value)
    if kind is tuple:
        return all(map(_is_constant_default, value))
    if kind in PLAIN or issubclass(kind, _NAMESPACES):
        return True
    is_bound = issubclass(kind, torch.nn.Module | functools.partial | types.MethodType)
    is_bound |= kind is types.BuiltinMethodType and value.__module__ is None  # such as `log.append`
    return callable(value) and not is_bound and origin_of_module(kind.__module__) is not Origin.USER


def closed_over(function: types.FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or () if cell != types.CellType()]


def _defaults(function: types.FunctionType) -> list[Any]:
    return [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
