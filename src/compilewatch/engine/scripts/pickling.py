"""Pickle a program's objects together with their code.

The user's own functions and classes are saved whole, as bytecode, because importing a script would run it.
"""

import linecache
import marshal
import pickle
import sys
import threading
import types
import weakref
from typing import Any

import torch

from compilewatch.engine.internals import interception
from compilewatch.engine.internals.dynamo import without_compiling
from compilewatch.engine.internals.saved_operators import reduce_operator
from compilewatch.engine.origins import Origin, origin_of_module
from compilewatch.engine.replay.iterators import VIEWS, mapping_behind, referent_of
from compilewatch.engine.replay.refusal import Unavailable
from compilewatch.engine.scripts import saved_code

_NOT_CLASS_ATTRIBUTES = ("__dict__", "__weakref__", "_abc_impl", "__slotnames__", "__dataclass_params__")
_CODE_OR_CONSTANT = (types.FunctionType, type, bool, int, float, str, torch.dtype)


class Namespace:
    """Stands for the globals of one of the user's modules."""

    def __init__(self, contents: dict[str, Any]) -> None:
        self.contents = contents


class ProgramPickler(pickle.Pickler):
    shared_values: dict[tuple[int, str], Any]  # the recorded values of globals and class attributes
    texts: dict[str, str]  # receives the source file of each of the user's functions
    is_replayed: bool  # if not, it is unknown which globals the functions use

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._namespaces: dict[int, Namespace] = {}

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is types.FunctionType:
            if original := interception.original_of(value):
                return saved_code.same, (original,)
            return NotImplemented if _is_importable(value) else self._reduce_function(value)
        if issubclass(kind, type) and not _is_importable(value) and origin_of_module(value.__module__) is Origin.USER:
            attributes = self._recorded(value, vars(value), [name for name in vars(value) if _is_saved(value, name)])
            slots = {"__slots__": value.__slots__} if "__slots__" in vars(value) else {}
            return _with_state(kind, (value.__name__, value.__bases__, slots), attributes)
        if issubclass(kind, types.ModuleType):
            if origin_of_module(value.__name__) is not Origin.USER:
                return saved_code.import_module, (value.__name__,)
            used = [name for name in vars(value) if (id(vars(value)), name) in self.shared_values]
            return _with_state(
                saved_code.same, (self._namespace(vars(value)),), self._recorded(vars(value), None, used)
            )
        if kind is Namespace:
            if (first := self._namespace(value.contents)) is not value:
                return saved_code.same, (first,)
            return saved_code.new_module, (value.contents["__name__"],)
        if kind is types.CellType:
            contents = {} if value == types.CellType() else {"cell_contents": value.cell_contents}
            return _with_state(saved_code.new_cell, (), contents)
        if issubclass(kind, torch.nn.Module) and (module := without_compiling(value)) is not value:
            return saved_code.same, (module,)
        if kind in (staticmethod, classmethod, property, weakref.ref, types.MappingProxyType):
            return _reduce_wrapper(value)
        if kind in weakref.ProxyTypes:
            return saved_code.same, (referent_of(value),)
        if kind in VIEWS:
            return VIEWS[kind], (mapping_behind(value),)
        if kind in (Unavailable, type(threading.Lock()), type(threading.RLock())):
            return saved_code.same, (None,)
        return reduce_operator(value) or NotImplemented

    def _reduce_function(self, function: Any) -> Any:
        namespace, code = function.__globals__, function.__code__
        is_users = origin_of_module(namespace.get("__name__")) is Origin.USER
        module = self._namespace(namespace) if is_users else sys.modules[namespace["__name__"]]
        # Data that no replay used is left out. It could be a whole dataset.
        used = [
            name
            for name in _names_in(code) & namespace.keys()
            if (id(namespace), name) in self.shared_values or self._is_kept_anyway(namespace[name])
        ]
        attributes = {name: getattr(function, name) for name in ("__defaults__", "__kwdefaults__", "__qualname__")}
        state = attributes | vars(function), self._recorded(namespace, None, used) if is_users else {}
        text = (
            self.texts.setdefault(code.co_filename, "".join(linecache.getlines(code.co_filename))) if is_users else ""
        )
        arguments = marshal.dumps(code), module, function.__closure__, text
        return saved_code.new_function, arguments, state, None, None, saved_code.finish_function

    def _is_kept_anyway(self, value: Any) -> bool:
        if type(value) is types.ModuleType:
            return True
        return not self.is_replayed and bool(issubclass(type(value), _CODE_OR_CONSTANT) or reduce_operator(value))

    def _recorded(self, owner: Any, contents: Any, names: list[str]) -> dict[str, Any]:
        contents = owner if contents is None else contents
        return {name: self.shared_values.get((id(owner), name), contents[name]) for name in names}

    def _namespace(self, contents: dict[str, Any]) -> Namespace:
        return self._namespaces.setdefault(id(contents), Namespace(contents))


def _with_state(build: Any, arguments: tuple[Any, ...], attributes: dict[str, Any]) -> tuple[Any, ...]:
    """Return what pickle needs to build an object first, and set its attributes later. They may refer back to it."""
    return build, arguments, attributes, None, None, saved_code.set_attributes


def _reduce_wrapper(value: Any) -> tuple[Any, ...]:
    if isinstance(value, property):
        return property, (value.fget, value.fset, value.fdel)
    if isinstance(value, staticmethod | classmethod):
        return type(value), (value.__func__,)
    return (weakref.ref, (value(),)) if isinstance(value, weakref.ref) else (dict, (dict(value),))


def _is_saved(owner: type, name: str) -> bool:
    return name not in _NOT_CLASS_ATTRIBUTES and type(vars(owner)[name]) is not types.MemberDescriptorType


def _is_importable(value: Any) -> bool:
    found: Any = sys.modules.get(value.__module__)
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value and origin_of_module(value.__module__) is not Origin.USER


def _names_in(code: types.CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(each) for each in code.co_consts if type(each) is types.CodeType))
