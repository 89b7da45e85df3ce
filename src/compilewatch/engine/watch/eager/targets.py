"""Decide whether a running frame belongs to one of the targets of `--compile`, and rebuild its call."""

import inspect
import sys
import types
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from compilewatch.engine.origins import Origin, origin_of_file
from compilewatch.engine.tensors import Function

_IS_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_CALL_METHODS = ("forward", "__call__")  # these go by the name of the object's class
_MOST_WRAPPERS = 20


class EagerCall(NamedTuple):
    function: Function  # bound to its object, if it is a method
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Name(NamedTuple):
    text: str
    targets: tuple[str, ...]  # those that it belongs to


class Targets:
    """Each name is that of a package, a module, a class or a function. Nothing is imported to find them."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.packages = {name.partition(".")[0] for name in names}
        self._covering: dict[tuple[str, str], tuple[str, ...]] = {}  # the targets of each module and name

    def function_of(self, frame: types.FrameType) -> types.FunctionType | None:
        """Return the frame's function, if it is public and some call of it could be a target's."""
        code, module = frame.f_code, _module_name(str(frame.f_globals.get("__name__")))
        *owners, name = code.co_qualname.split(".")
        is_private = any(part.startswith(("_", "<")) for part in owners) or name.startswith(("_", "<"))
        if code.co_flags & _IS_RESUMABLE or (is_private and name not in _CALL_METHODS):
            return None
        is_inheritable = name == "forward" and bool(owners)
        if not is_inheritable and (module.partition(".")[0] not in self.packages or _is_a_test(module)):
            return None
        found: Any = frame.f_globals.get(owners[0] if owners else name)
        for part in [*owners, name][1:]:
            found = inspect.getattr_static(found, part, None)
        return _unwrapped(found, code)

    def name_of(self, function: types.FunctionType, call: EagerCall) -> Name | None:
        """Return the name of the call's row in the report, or None if it is no target's."""
        owner = getattr(call.function, "__self__", None)
        is_objects_call = owner is not None and function.__name__ in _CALL_METHODS
        if is_objects_call and _unwrapped(getattr(type(owner), function.__name__), function.__code__) is None:
            return None  # a subclass has called it, as part of its own call
        named: Any = type(owner) if is_objects_call else function
        module, name = _module_name(named.__module__), named.__qualname__
        if name.startswith("_") or "<" in name or _is_a_test(module):
            return None
        if (module, name) not in self._covering:
            self._covering[module, name] = tuple(each for each in self.names if self._covers(each, module, name))
        return Name(name, covering) if (covering := self._covering[module, name]) else None

    def is_outside(self, frame: types.FrameType) -> bool:
        """Return whether this is the user's code, but none of the targets' packages, as a test's is.

        What Python generates, such as a named tuple's constructor, is nobody's.
        """
        module = _module_name(str(frame.f_globals.get("__name__")))
        is_inside = module.partition(".")[0] in self.packages and not _is_a_test(module)
        is_generated = frame.f_code.co_filename.startswith("<") and frame.f_globals.get("__name__") != "__main__"
        return not (is_inside or is_generated) and origin_of_file(frame.f_code.co_filename) is Origin.USER

    def _covers(self, target: str, module: str, name: str) -> bool:
        if f"{module}.{name}.".startswith(f"{target}."):
            return True
        # A package often defines a function in one module, and offers it in another.
        top = name.partition(".")[0]
        defined = vars(sys.modules[module]).get(top) if module in sys.modules else None
        if (offering := sys.modules.get(target)) is not None:
            is_offered = top in vars(offering).get("__all__", vars(offering) if "__path__" in vars(offering) else ())
            return is_offered and vars(offering).get(top) is defined
        parent, _, last = target.rpartition(".")
        return defined is not None and parent in sys.modules and vars(sys.modules[parent]).get(last) is defined


def call_in(frame: types.FrameType, function: types.FunctionType) -> EagerCall:
    """Return the call that has just started this frame."""
    spec, values = inspect.getargs(frame.f_code), frame.f_locals
    positional, keywords = spec.args[: frame.f_code.co_argcount], spec.args[frame.f_code.co_argcount :]
    args = (*(values[name] for name in positional), *(values[spec.varargs] if spec.varargs else ()))
    kwargs = {name: values[name] for name in keywords} | (values[spec.varkw] if spec.varkw else {})
    if positional[:1] == ["self"] and "." in function.__qualname__:
        return EagerCall(types.MethodType(function, args[0]), args[1:], kwargs)
    return EagerCall(function, args, kwargs)


def _unwrapped(found: Any, code: types.CodeType) -> types.FunctionType | None:
    """Return the function with this code, from under its decorators."""
    for _ in range(_MOST_WRAPPERS):
        if isinstance(found, types.FunctionType) and found.__code__ is code:
            return None if code.co_varnames[:1] == ("ctx",) else found  # only autograd can call those
        inner = (getattr(found, name, None) for name in ("__func__", "__wrapped__"))
        if (found := next(filter(callable, inner), None)) is None:
            break
    return None


def _module_name(name: str) -> str:
    """Give the script the name under which it could be imported."""
    if name != "__main__":
        return name
    main = vars(sys.modules[name])
    return str(main["__spec__"].name) if main.get("__spec__") else Path(main.get("__file__", name)).stem


def _is_a_test(module: str) -> bool:
    return any(part in ("tests", "conftest") or part.startswith("test_") for part in module.split("."))
