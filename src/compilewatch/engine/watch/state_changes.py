"""Notice when the Python state behind a compiled function changes, since that is when a stale guard starts to matter.

Looking costs far less than a check, so it can be done on most calls. The call after a change is then checked.
"""

import os
import time
import types
import weakref
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch

from compilewatch.engine.replay.closures import closed_over
from compilewatch.engine.replay.shared_names import SharedName

_PLAIN = frozenset([type(None), bool, int, float, str, bytes])
_CONTAINERS = (dict, list, tuple, set, deque)
_MAX_ITEMS = 32  # of a longer container, only the length counts
_MAX_CHANGES = 2  # of one object; what changes more often is a counter or a cache
_MAX_REQUESTS = 16
_FREE_SECONDS, _SHARE_OF_TIME = 0.1, 0.003


class StateChanges:
    """Follows the state of one function. It holds no reference that would keep the program's objects alive."""

    def __init__(self) -> None:
        self._followed: list[tuple[object, Callable[[], object], object]] = []  # a key, a reader, and its last reading
        self._changes: Counter[object] = Counter()
        self._requests, self._spent, self._not_before = 0, 0.0, 0.0

    def follow(self, objects: Iterable[Any], names: Iterable[SharedName]) -> None:
        """Start from the present state of the objects and the globals that a replay has reached."""
        readers: dict[object, Callable[[], object]] = {name.key: partial(_read_name, name) for name in names}
        readers["the environment"] = _read_environment
        for each in objects:
            if _holds_state(type(each)):
                readers[id(each)] = partial(_read_object, weakref.ref(each))
        steady = {key: read for key, read in readers.items() if self._changes[key] < _MAX_CHANGES}
        self._followed = [(key, read, read()) for key, read in steady.items()]

    def has_changed(self) -> bool:
        """Return whether something has changed that had been steady. It looks only as often as it can afford."""
        if not self._followed or (start := time.perf_counter()) < self._not_before:
            return False
        # An object that is gone was an argument.
        changed = [key for key, read, last in self._followed if (now := read()) != last and now is not None]
        seconds = time.perf_counter() - start
        self._spent += seconds
        if self._spent > _FREE_SECONDS:
            self._not_before = start + seconds / _SHARE_OF_TIME
        if not changed:
            return False
        self._changes.update(changed)
        self._followed, self._requests = [], self._requests + 1
        return self._requests <= _MAX_REQUESTS


def _holds_state(kind: type) -> bool:
    """Return whether an object's attributes are worth reading. A module has a dozen OrderedDicts, which have none."""
    has_attributes = kind.__weakrefoffset__ and kind.__dictoffset__ and kind is not OrderedDict
    return bool(has_attributes) and not issubclass(kind, type | types.ModuleType | torch.Tensor)


def _read_environment() -> object:
    return dict(os.environ._data)  # type: ignore[attr-defined]  # this does not decode each entry


def _read_name(name: SharedName) -> object:
    return [_summary(name.get())]


def _read_object(reference: Callable[[], Any]) -> object:
    if (value := reference()) is None:
        return None
    contents = list(object.__getattribute__(value, "__dict__").values())
    if type(value) is types.FunctionType:
        contents += [*closed_over(value), value.__defaults__, value.__kwdefaults__, value.__code__]
    return [*map(_summary, contents)]


def _summary(value: Any, *, is_item: bool = False) -> object:
    """Return what is equal for as long as a value stays the same. A tensor is a graph's input, and may change."""
    kind = type(value)
    if kind in _PLAIN:
        return value
    if issubclass(kind, torch.Tensor):
        return value.requires_grad
    if not issubclass(kind, _CONTAINERS) or not kind.__module__.startswith(("builtins", "collections")):
        return id(value)
    if not value or is_item or len(value) > _MAX_ITEMS:
        return len(value)
    return [_summary(each, is_item=True) for each in list(value.values() if issubclass(kind, dict) else value)]
