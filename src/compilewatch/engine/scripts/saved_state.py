"""Read and change the objects that a saved call can reach. Its model file has a copy of this code."""

import collections
import contextlib
import types
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

_CONTENTS_OF_A_MODULE = ("_modules", "_parameters", "_buffers")


class Absent:
    """The class itself stands for the value of an attribute that does not exist."""


@dataclass(frozen=True, eq=False)
class Slot:
    """One place that holds a value: an item, an attribute or a closure's variable."""

    owner: Any
    key: Any
    path: str  # as the watcher's messages name it

    def get(self) -> Any:
        if isinstance(self.owner, list | tuple | collections.deque):
            return self.owner[self.key] if self.key < len(self.owner) else Absent
        if isinstance(self.owner, dict):
            return self.owner.get(self.key, Absent)
        if isinstance(self.owner, types.CellType):
            return Absent if self.owner == types.CellType() else self.owner.cell_contents
        if isinstance(self.owner, types.FunctionType | types.MethodType | torch.Tensor):
            return getattr(self.owner, self.key)
        return vars(self.owner).get(self.key, Absent)

    def set(self, value: Any) -> None:
        if self.get() is value:
            return
        if isinstance(self.owner, type | types.CellType | types.FunctionType | torch.Tensor):
            delattr(self.owner, self.key) if value is Absent else setattr(self.owner, self.key, value)
            return
        items: Any = self.owner if isinstance(self.owner, dict | list | collections.deque) else vars(self.owner)
        if value is Absent:
            del items[self.key]
        else:
            items[self.key] = value


def slots_in(value: Any, path: str) -> list[Slot]:
    """Return the places that an object itself has. Classes and Python modules are not entered."""
    if isinstance(value, dict):
        owner, _, attribute = path.rpartition(".")
        if attribute in _CONTENTS_OF_A_MODULE:
            return [Slot(value, key, f"{owner}.{key}") for key in value]
        names = [repr(key) if type(key) in (str, int) else position for position, key in enumerate(value)]
        return [Slot(value, key, f"{path}[{name}]") for key, name in zip(value, names, strict=True)]
    if isinstance(value, list | tuple | collections.deque):
        return [Slot(value, position, f"{path}[{position}]") for position in range(len(value))]
    if isinstance(value, types.FunctionType):
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        defaults = [Slot(value, name, f"{path}.{name}") for name in ("__defaults__", "__kwdefaults__")]
        return [*(Slot(cell, "cell_contents", name) for name, cell in cells), *defaults]
    if isinstance(value, types.MethodType):
        return [Slot(value, "__self__", path), Slot(value, "__func__", f"{path}.__func__")]
    if isinstance(value, torch.Tensor):
        return [Slot(value, "grad", f"{path}.grad")] if value.is_leaf else []
    if isinstance(value, type | types.ModuleType) or not type(value).__dictoffset__:
        return []
    if type(value).__module__.startswith(("torch._", "logging")):  # operators and loggers lead to half the process
        return []
    return [Slot(value, name, f"{path}.{name}") for name in vars(value)]


def reachable_slots(roots: Iterable[Slot]) -> Iterator[Slot]:
    """Yield these places, and all that their values lead to. Each object is entered once."""
    waiting, seen = list(roots)[::-1], set()
    while waiting:
        yield (slot := waiting.pop())
        if id(value := slot.get()) not in seen:
            seen.add(id(value))
            waiting += slots_in(value, slot.path)[::-1]


def tensors_at(slots: Iterable[Slot]) -> list[torch.Tensor]:
    return list({id(value): value for slot in slots if isinstance(value := slot.get(), torch.Tensor)}.values())


@contextlib.contextmanager
def restored_afterwards(roots: list[Slot]) -> Iterator[None]:
    """Undo whatever a block does to the state that these places lead to."""
    slots = list(reachable_slots(roots))
    values = [(slot, slot.get()) for slot in slots]
    contents = [(each, each.copy()) for _, each in values if type(each) in (dict, list, set, collections.deque)]
    contents += [(vars(each), vars(each).copy()) for _, each in values if isinstance(each, torch.nn.Module)]
    tensors = [(each, each.detach().clone()) for each in tensors_at(slots) if each.layout == torch.strided]
    try:
        yield
    finally:
        for container, items in contents:
            container.clear()
            container.extend(items) if hasattr(container, "extend") else container.update(items)
        for slot, value in values:
            slot.set(value)
        for tensor, copy in tensors:
            if 0 not in tensor.stride() and tensor.shape == copy.shape:
                tensor.data.copy_(copy)
