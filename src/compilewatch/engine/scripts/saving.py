"""Save a recorded call as a model file that `run` and `diagnose` accept.

The user's own functions and classes are saved whole, as bytecode, because importing a script would run it.
"""

import importlib.util
import json
import marshal
import os
import pickle
import re
import shutil
import sys
import threading
import types
import weakref
from pathlib import Path
from typing import Any

import torch

from compilewatch.engine.internals import interception
from compilewatch.engine.internals.dynamo import without_compiling
from compilewatch.engine.origins import Origin, origin_of_module
from compilewatch.engine.replay.recording import Recording
from compilewatch.engine.replay.refusal import Unavailable
from compilewatch.engine.scripts import saved_call
from compilewatch.engine.variant import Variant

_NOT_CLASS_ATTRIBUTES = ("__dict__", "__weakref__", "_abc_impl", "__slotnames__", "__dataclass_params__")


def save_case(folder: Path, recorded: Recording, settings: dict[str, Any], *, trains: bool) -> Path:
    """Write the model file, the call beside it, and a config with the program's compile settings. Return the first."""

    class Pickler(_Pickler):
        shared_values = {key: value for key, (_, value) in recorded.shared_values.items()}

    folder.mkdir(mode=0o700)  # it holds the user's inputs and weights
    file = folder / f"{re.sub(r'[^A-Za-z0-9]+', '_', folder.name.rpartition('-')[2])}_call.py"
    call = {
        "function": recorded.roots["self"],
        "args": recorded.roots["args"],
        "kwargs": recorded.roots["kwargs"],
        "autocast": recorded.torch_state.autocast,
        "shared": [
            (name, value)
            for (_, name), (_, value) in recorded.shared_values.items()
            if issubclass(type(value), torch.nn.Module)
        ],
    }
    try:
        pickling: Any = types.SimpleNamespace(Pickler=Pickler, __name__="pickle")
        torch.save(call, folder / "call.pt", pickle_module=pickling, pickle_protocol=4)
        shutil.copyfile(saved_call.__file__, file)
        (folder / "compilewatch.toml").write_text(_config(file.name, settings, trains), encoding="utf-8")
        for each in folder.iterdir():
            each.chmod(0o600)
    except BaseException:
        shutil.rmtree(folder)
        raise
    return file


def _config(model_file: str, settings: dict[str, Any], trains: bool) -> str:
    lines = [f'models = ["{model_file}"]', 'stages = ["accuracy"]', 'variants = ["as-in-program"]']
    if importlib.util.find_spec("pydantic") and "COMPILEWATCH_IMAGE" not in os.environ:  # a stage can run here too
        lines += [f"python = {json.dumps(sys.executable, ensure_ascii=False)}"]
    lines += [f'modes = ["{"training" if trains else "inference"}"]', ""]
    variant = Variant(**_plain_values(settings), options=_plain_values(settings["options"]))
    return "\n".join([*lines, variant.as_toml("as-in-program"), ""])


def _plain_values(values: dict[str, Any]) -> dict[str, Any]:
    return {key: each for key, each in values.items() if isinstance(each, str | int | float)}


class _Namespace:
    """Stands for the globals of one of the user's modules."""

    def __init__(self, name: str) -> None:
        self.name = name


class _Pickler(pickle.Pickler):
    shared_values: dict[tuple[int, str], Any]  # the recorded values of globals and class attributes

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._namespaces: dict[int, _Namespace] = {}

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is types.FunctionType:
            if original := interception.original_of(value):
                return saved_call.same, (original,)
            return NotImplemented if _is_importable(value) else self._reduce_function(value)
        if issubclass(kind, type) and not _is_importable(value) and origin_of_module(value.__module__) is Origin.USER:
            attributes = self._recorded(value, vars(value), [name for name in vars(value) if _is_saved(value, name)])
            slots = {"__slots__": value.__slots__} if "__slots__" in vars(value) else {}
            return _with_state(kind, (value.__name__, value.__bases__, slots), attributes)
        if issubclass(kind, types.ModuleType):
            if origin_of_module(value.__name__) is not Origin.USER:
                return saved_call.import_module, (value.__name__,)
            used = [name for name in vars(value) if (id(vars(value)), name) in self.shared_values]
            return _with_state(
                saved_call.same, (self._namespace(vars(value)),), self._recorded(vars(value), None, used)
            )
        if kind is _Namespace:
            return saved_call.new_module, (value.name,)
        if kind is types.CellType:
            contents = {} if value == types.CellType() else {"cell_contents": value.cell_contents}
            return _with_state(saved_call.new_cell, (), contents)
        if issubclass(kind, torch.nn.Module) and (module := without_compiling(value)) is not value:
            return saved_call.same, (module,)
        if kind in (staticmethod, classmethod, property, weakref.ref, types.MappingProxyType):
            return _reduce_wrapper(value)
        if kind in (Unavailable, type(threading.Lock()), type(threading.RLock())):
            return saved_call.same, (None,)
        return NotImplemented

    def _reduce_function(self, function: Any) -> Any:
        namespace, code = function.__globals__, function.__code__
        is_users = origin_of_module(namespace.get("__name__")) is Origin.USER
        module = self._namespace(namespace) if is_users else sys.modules[namespace["__name__"]]
        # Data that no replay used is left out. It could be a whole dataset.
        used = [
            name
            for name in _names_in(code) & namespace.keys()
            if (id(namespace), name) in self.shared_values or type(namespace[name]) is types.ModuleType
        ]
        attributes = {name: getattr(function, name) for name in ("__defaults__", "__kwdefaults__", "__qualname__")}
        state = attributes | vars(function), self._recorded(namespace, None, used) if is_users else {}
        arguments = marshal.dumps(code), module, function.__closure__
        return saved_call.new_function, arguments, state, None, None, saved_call.finish_function

    def _recorded(self, owner: Any, contents: Any, names: list[str]) -> dict[str, Any]:
        contents = owner if contents is None else contents
        return {name: self.shared_values.get((id(owner), name), contents[name]) for name in names}

    def _namespace(self, contents: dict[str, Any]) -> _Namespace:
        return self._namespaces.setdefault(id(contents), _Namespace(contents["__name__"]))


def _with_state(build: Any, arguments: tuple[Any, ...], attributes: dict[str, Any]) -> tuple[Any, ...]:
    """Return what pickle needs to build an object first, and set its attributes later. They may refer back to it."""
    return build, arguments, attributes, None, None, saved_call.set_attributes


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
