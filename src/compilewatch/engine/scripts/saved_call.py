"""A model file for one call that `compilewatch watch` saved from a program.

call.pt, beside this file, has the compiled function, its arguments, and the weights and other state that it started
from. It holds bytecode, so it needs the same version of Python, and like any pickle it can run code when it is loaded.
"""

import builtins
import contextlib
import importlib
import marshal
import pickle
import sys
import types
from pathlib import Path
from typing import Any

import torch


def build() -> tuple[Any, ...]:
    pickling: Any = types.SimpleNamespace(Unpickler=_Unpickler, __name__="pickle")
    call = torch.load(Path(__file__).with_name("call.pt"), "cpu", pickling, weights_only=False)
    return SavedCall(call["function"], call["shared"], call["autocast"]), call["args"], call["kwargs"]


class SavedCall(torch.nn.Module):
    """Calls the function. The modules that it uses are children of this one, under the program's names for them."""

    def __init__(self, function: Any, shared: list[tuple[str, Any]], autocast: dict[str, torch.dtype]) -> None:
        super().__init__()
        self.function, self.autocast = function, autocast
        for name, value in [("self", getattr(function, "__self__", None)), *_closure(function), *shared]:
            if isinstance(value, torch.nn.Module):
                while hasattr(self, name):
                    name += "_"
                self.add_module(name, value)

    def train(self, mode: bool = True) -> "SavedCall":
        """Leave each module in the mode that the program had set."""
        return self

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        for device, dtype in self.autocast.items():
            with torch.autocast(device, dtype):
                return self.function(*args, **kwargs)
        return self.function(*args, **kwargs)


def _closure(function: Any) -> list[tuple[str, Any]]:
    if not (cells := getattr(function, "__closure__", None)):
        return []
    named = zip(function.__code__.co_freevars, cells, strict=True)
    return [(name, cell.cell_contents) for name, cell in named if cell != types.CellType()]


# call.pt rebuilds the program's functions and classes with the functions below.


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return globals()[name] if module.endswith(".saved_call") else super().find_class(module, name)


def same(value: Any) -> Any:
    return value


def new_cell() -> types.CellType:
    return types.CellType()


def new_module(name: str) -> types.ModuleType:
    """Return an empty module. Dynamo finds a function's globals by the module's name, so each load needs its own."""
    module = types.ModuleType(f"saved_{name.replace('.', '_').strip('_')}_{len(sys.modules)}")
    vars(module)["__builtins__"] = builtins
    sys.modules[module.__name__] = module
    return module


def import_module(name: str) -> types.ModuleType:
    return importlib.import_module(name)


def new_function(code: bytes, module: types.ModuleType, closure: Any) -> types.FunctionType:
    return types.FunctionType(marshal.loads(code), vars(module), closure=closure)


def finish_function(function: types.FunctionType, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
    set_attributes(function, state[0])
    function.__globals__.update(state[1])


def set_attributes(owner: Any, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        with contextlib.suppress(AttributeError):  # a few of a class's attributes are read-only
            setattr(owner, name, value)
