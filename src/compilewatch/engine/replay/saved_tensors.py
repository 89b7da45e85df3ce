"""Run eager's backward pass in little memory, by computing its saved tensors again, a part at a time."""

import contextlib
from collections import Counter, OrderedDict
from collections.abc import Callable
from typing import Any

import torch

from compilewatch.engine.internals import replay
from compilewatch.engine.replay.refusal import CannotCheck

_LOOK_AHEAD = 8  # one backward function reads up to this many tensors, which were saved one after another
_SMALL_BYTES = 1 << 16


class _Enough(BaseException):
    """Ends a repeated forward pass, once it has saved the tensors that are wanted."""


class SavedTensorWindow:
    """Autograd's hooks for saved tensors. They keep only the latest that fit in `room` bytes.

    When the backward pass asks for an earlier one, `repeat_forward` is called with the context in which to run the
    forward pass again. The tensors in `free_storages` are held by the program anyway.
    """

    def __init__(
        self, room: int, free_storages: set[int | None], repeat_forward: Callable[[Any], object] | None = None
    ) -> None:
        self._room, self._free_storages, self._repeat_forward = room, free_storages, repeat_forward
        self._always: dict[int, torch.Tensor] = {}
        self._window: OrderedDict[int, torch.Tensor] = OrderedDict()
        self._users: Counter[int | None] = Counter()  # of each storage in the window
        self._bytes = self._next = self._total = 0
        self._wanted: int | None = None

    def hooks(self) -> Any:
        return torch.autograd.graph.saved_tensors_hooks(self._pack, self._unpack)

    def _pack(self, tensor: torch.Tensor) -> int:
        number, self._next = self._next, self._next + 1
        self._total = max(self._total, self._next)
        storage = replay.storage_id(tensor)
        if storage is None or storage in self._free_storages or tensor.untyped_storage().nbytes() < _SMALL_BYTES:
            self._always.setdefault(number, tensor.detach())
        else:
            self._add(number, tensor.detach())
        if self._wanted is not None and self._next == min(self._wanted + _LOOK_AHEAD, self._total):
            raise _Enough
        return number

    def _unpack(self, number: int) -> torch.Tensor:
        if number not in self._always and number not in self._window:
            if self._repeat_forward is None:
                raise CannotCheck("it runs a backward pass that needs more memory than there is beside the program")
            self._window.clear()
            self._users.clear()
            self._bytes, self._next, self._wanted = 0, 0, number
            with contextlib.suppress(_Enough):
                self._repeat_forward(self.hooks())
        return self._always[number] if number in self._always else self._window[number]

    def _add(self, number: int, tensor: torch.Tensor) -> None:
        self._window[number] = tensor
        self._count(tensor, 1)
        while self._bytes > self._room and self._window and next(iter(self._window)) != self._wanted:
            self._count(self._window.popitem(last=False)[1], -1)

    def _count(self, tensor: torch.Tensor, change: int) -> None:
        storage = replay.storage_id(tensor)
        was_held = self._users[storage] > 0
        self._users[storage] += change
        self._bytes += ((self._users[storage] > 0) - was_held) * tensor.untyped_storage().nbytes()
