"""The objects that a replay does not copy: those that it may share with the program, and output streams."""

import enum
import logging
import sys
import types
from typing import Any

import torch

from compilewatch.engine.internals import replay
from compilewatch.engine.origins import Origin, origin_of_module

_SHARED_CLASSES = (enum.Enum, logging.Logger, str, int, float, property, staticmethod, classmethod)
# Objects of these packages hold no state that a compiled function would change.
_SHARED_PACKAGES = tuple(
    f"{name}."
    for name in (
        *("typing", "dataclasses", "inspect", "pathlib", "re", "datetime", "decimal", "operator", "_contextvars", "os"),
        *("torch._ops", "torch._library", "torch.library", "torch._higher_order_ops", "torch._dynamo", "torch.jit"),
        *("torch.backends", "torch.distributed.device_mesh", "torch.distributed.tensor"),
    )
)


def is_shared(value: Any, kind: type) -> bool:
    """Return whether a replay may use the program's own object."""
    if issubclass(kind, torch.nn.Module | types.SimpleNamespace):
        return False
    if issubclass(kind, _SHARED_CLASSES) or f"{kind.__module__}.".startswith(_SHARED_PACKAGES):
        return True
    if replay.is_global_generator(value):  # its state is saved and restored
        return True
    # A library's sentinel has no attributes, and is compared by identity.
    is_empty = kind.__base__ is object and kind.__dictoffset__ and not object.__getattribute__(value, "__dict__")
    return bool(is_empty) and origin_of_module(kind.__module__) is not Origin.USER


def is_output_stream(value: Any) -> bool:
    is_standard = any(value is each for each in (sys.__stdout__, sys.__stderr__))
    return is_standard or (type(value).__module__ == "_io" and not value.closed and not value.readable())


class SilentStream:
    """Stands for a file that is open only for writing, such as a log."""

    def __init__(self, stream: Any) -> None:
        self.encoding = getattr(stream, "encoding", None)

    def write(self, text: Any) -> int:
        return len(text)

    def flush(self) -> None:
        pass
