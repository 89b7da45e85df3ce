"""Rebuild a program's functions and classes when a saved call is loaded. Its model file has a copy of this code."""

import ast
import builtins
import contextlib
import importlib
import linecache
import marshal
import sys
import types
from collections.abc import Iterator
from typing import Any

import torch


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


def new_function(bytecode: bytes, module: types.ModuleType, closure: Any, text: str) -> types.FunctionType:
    """Return a function of the program. `text` is its file as it was then."""
    code = marshal.loads(bytecode)
    if edited := edited_text(code.co_filename, text):
        code = _edited_code(code, text, edited)
        vars(module).update(_added_functions(text, edited))
    return types.FunctionType(code, vars(module), closure=closure)


def finish_function(function: types.FunctionType, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
    set_attributes(function, state[0])
    function.__globals__.update(state[1])


def set_attributes(owner: Any, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        with contextlib.suppress(AttributeError):  # a few of a class's attributes are read-only
            setattr(owner, name, value)


def edited_text(file: str, text: str) -> str | None:
    """Return the file's new text if a workaround has edited it. Later edits on the disk do not count."""
    # A workaround's model file puts its texts into this cache, without a time of modification.
    entry: Any = linecache.cache.get(file, ())
    if not text or len(entry) < 4 or entry[1] is not None:
        return None
    current = "".join(entry[2])
    return current if current.rstrip() != text.rstrip() else None


def _edited_code(code: types.CodeType, text: str, edited: str) -> types.CodeType:
    """Return the same function's code from the edited text. A file may define several with one name."""

    def namesakes(source: str) -> list[types.CodeType]:
        whole = compile(source, code.co_filename, "exec", dont_inherit=True)
        return [each for each in _nested_code(whole) if each.co_qualname == code.co_qualname]

    before, after = namesakes(text), namesakes(edited)
    if len(before) == len(after):
        for old, new in zip(before, after, strict=True):
            if old.co_firstlineno == code.co_firstlineno and new.co_freevars == code.co_freevars:
                return new
    return code


def _nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from _nested_code(constant)


def _added_functions(text: str, edited: str) -> dict[str, Any]:
    """Define the helpers that the edit has added at the top level."""
    known = {node.name for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)}
    added = {
        node.name: node
        for node in ast.parse(edited).body
        if isinstance(node, ast.FunctionDef) and node.name not in known
    }
    namespace: dict[str, Any] = {"torch": torch}
    exec(compile(ast.Module([*added.values()], []), "<workaround>", "exec"), namespace)
    return {name: namespace[name] for name in added}
