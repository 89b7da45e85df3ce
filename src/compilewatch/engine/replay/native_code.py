"""Tell which code written in C a replay may run. Its effects cannot be seen, so only what is known to be harmless."""

import io
import socket
import types
from typing import Any

# What these packages do stays in the objects that they are given, or in generators and settings that are put back.
_HARMLESS_PACKAGES = frozenset(
    [
        *("builtins", "torch", "numpy", "optree", "math", "cmath", "operator", "itertools", "functools", "collections"),
        *("re", "sre", "struct", "json", "pickle", "copyreg", "codecs", "string", "unicodedata", "binascii", "zlib"),
        *("hashlib", "blake2", "md5", "sha1", "sha2", "sha256", "sha512", "heapq", "bisect", "array", "statistics"),
        *("decimal", "datetime", "time", "random", "abc", "typing", "types", "weakref", "contextvars", "warnings"),
        *("sys", "gc", "imp", "ast", "opcode", "marshal", "thread", "threading", "queue", "io", "stat", "locale"),
    ]
)
_HARMLESS_SYSTEM_CALLS = frozenset(
    [
        *("getpid", "getuid", "fspath", "stat", "lstat", "access", "listdir", "getcwd", "cpu_count", "urandom"),
        *("uname", "readlink", "sched_getaffinity", "_path_normpath", "_path_splitroot_ex"),
    ]
)
_REACH_OUTSIDE = frozenset(["open", "input", "start_new_thread", "start_joinable_thread", "breakpoint", "FileIO"])
_HARMLESS_ON_PROCESS_GROUPS = frozenset(["rank", "size", "name", "_get_backend_name", "_resolve_process_group"])


def is_harmless_function(function: Any) -> bool:
    """Return whether a replay may call this built-in function or method."""
    owner, name = function.__self__, function.__name__
    if isinstance(owner, io.IOBase | socket.socket):
        return isinstance(owner, io.StringIO | io.BytesIO)
    if not name:  # pybind11's way to read a property, of an object that the copying has let through
        return True
    module = function.__module__ or _defining_module(owner, name)
    if module == "posix":
        return name in _HARMLESS_SYSTEM_CALLS
    if module.startswith("torch._C._distributed"):
        return name in _HARMLESS_ON_PROCESS_GROUPS or name.startswith(("is_", "_is_", "__"))
    return name not in _REACH_OUTSIDE and is_harmless_module(module)


def is_harmless_module(name: object) -> bool:
    """Return whether a replay may use the classes and objects that this module defines in C."""
    return str(name).partition(".")[0].lstrip("_") in _HARMLESS_PACKAGES


def is_native_class(kind: type) -> bool:
    """Return whether creating an instance runs code in C that is not known to be harmless."""
    constructors = (vars(each).get(name) for each in kind.__mro__ for name in ("__new__", "__init__"))
    owners = [getattr(each, "__self__", None) or getattr(each, "__objclass__", None) for each in constructors]
    return any(isinstance(each, type) and not is_harmless_module(each.__module__) for each in owners)


def name_of(function: Any) -> str:
    owner = function.__self__
    is_method = owner is not None and not function.__module__ and not isinstance(owner, types.ModuleType)
    return f"{type(owner).__name__}.{function.__name__}" if is_method else str(function.__name__)


def _defining_module(owner: Any, name: str) -> str:
    """Return the module of the class that implements a built-in method. The owner's class may be a subclass of it."""
    classes = [*(owner.__mro__ if isinstance(owner, type) else ()), *type(owner).__mro__]
    written_in_python = (types.FunctionType, classmethod, staticmethod)
    for each in classes:
        if name in vars(each) and type(vars(each)[name]) not in written_in_python:
            return str(each.__module__)
    return str(type(owner).__module__)
