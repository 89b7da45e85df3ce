"""Pickle torch's operators by name, and a program's own custom operators with their code."""

import contextlib
import functools
import importlib
import sys
from typing import Any

import torch
from torch._library import custom_ops

from compilewatch.engine.origins import Origin, origin_of_module


def reduce_operator(value: Any) -> Any:
    """Return what pickle needs to rebuild an operator, or None if the value is no such thing."""
    kind = type(value)
    if issubclass(kind, custom_ops.CustomOpDef):
        module = value._init_fn.__module__
        if origin_of_module(module) is not Origin.USER:
            return imported_definition, (module, value._qualname)
        functions = value._init_fn, value._abstract_fn, value._backward_fn, value._setup_context_fn
        return new_definition, (value._qualname, value._schema), functions, None, None, register_definition
    if issubclass(kind, torch._ops.HigherOrderOperator):
        return find_operator, (f"higher_order.{value.name()}", [kind.__module__], [], None)
    if issubclass(kind, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        namespace, name = str(value).split(".")[:2]
        is_library = namespace in sys.modules and origin_of_module(namespace) is Origin.LIBRARY
        libraries = [] if namespace == "aten" else sorted(torch.ops.loaded_libraries)
        definition = custom_ops.OPDEFS.get(f"{namespace}::{name}")
        return find_operator, (str(value), [namespace] if is_library else [], libraries, definition)
    return None


def find_operator(name: str, modules: list[str], libraries: list[str], definition: object) -> Any:
    """Return an operator, after loading what registers it. Unpickling `definition` has registered that one."""
    for module in modules:
        importlib.import_module(module)
    for library in libraries:
        with contextlib.suppress(OSError):  # it may be another operator's
            torch.ops.load_library(library)
    return functools.reduce(getattr, name.split("."), torch.ops)


def imported_definition(module: str, name: str) -> Any:
    importlib.import_module(module)
    return custom_ops.OPDEFS[name]


def new_definition(name: str, schema: str) -> Any:
    """A call is loaded many times in one process, but its operator can be defined only once."""
    if name not in custom_ops.OPDEFS:
        namespace, _, short_name = name.partition("::")
        return custom_ops.CustomOpDef(namespace, short_name, schema, new_definition)  # its kernel follows
    return custom_ops.OPDEFS[name]


def register_definition(definition: Any, functions: tuple[Any, ...]) -> None:
    kernel, fake, backward, setup_context = functions
    if definition._backend_fns:
        return
    definition._init_fn = kernel
    definition.register_kernel(None)(kernel)
    if fake:
        definition.register_fake(fake)
    if backward:
        definition.register_autograd(backward, setup_context=setup_context)
