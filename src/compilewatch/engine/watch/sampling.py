"""Choose the calls to check."""

import time
from dataclasses import dataclass, field
from typing import Any

import torch

_FIRST_CALLS = 3
_MAX_SIGNATURES = 16  # of one function; a program with dynamic shapes has no end of them
# A program of many very quick calls earns almost no checks. So the last of the free seconds go to calls that are ever
# further apart, and a lasting fault is seen after at most a tenth more calls.
_RESERVED_SHARE, _SPACING = 0.3, 1.1


class Budget:
    """Checks may take `free_seconds`, and then `overhead` times as long as the program's own work has taken.

    The second part is shared equally among the functions, so that one which is called often cannot use it all.
    """

    def __init__(self, free_seconds: float, overhead: float) -> None:
        self._free_seconds, self._overhead = free_seconds, overhead
        self._reserve = _RESERVED_SHARE * free_seconds
        self._start: float | None = None  # the first call's time, moved on by all that is not the program's own work
        self._spent: dict[object, float] = {}  # by function, since the free seconds ran out
        self._last_checked: dict[object, int] = {}

    def allows_a_check(self, function: object, call: int) -> bool:
        now, spent = time.perf_counter(), self._spent.setdefault(function, 0)
        self._start = self._start or now
        if self._free_seconds > 0:
            return self._free_seconds > self._reserve or call > _SPACING * self._last_checked.get(function, 0)
        return spent * len(self._spent) < self._overhead * (now - self._start)

    def charge(self, function: object, call: int, seconds: float) -> None:
        self.leave_out(seconds)
        self._last_checked[function] = call
        if call == 1:  # that one is start-up: it imports modules, and may compile a kernel for random numbers
            return
        if self._free_seconds > 0:
            self._free_seconds -= seconds
        else:
            self._spent[function] += seconds

    def leave_out(self, seconds: float) -> None:
        """Note time that went into compiling or checking, and so earns no further checks."""
        if self._start:
            self._start += seconds


@dataclass
class Sampler:
    """Knows which calls of one function are checked whatever the budget."""

    _signatures: set[object] = field(default_factory=set)
    _is_newly_compiled: bool = False

    def is_required(self, call: int, signature: object) -> bool:
        """Return True for the first calls, the first with new shapes or modes, and the first after a compile.

        A call must be recorded before it runs, when it is not yet known whether it will recompile. One with a new
        signature probably will.
        """
        is_new = len(self._signatures) < _MAX_SIGNATURES and signature not in self._signatures
        if is_new:
            self._signatures.add(signature)
        was_compiled, self._is_newly_compiled = self._is_newly_compiled, False
        return call <= _FIRST_CALLS or is_new or was_compiled

    def note_compile(self) -> None:
        self._is_newly_compiled = True


def signature_of(module: torch.nn.Module | None, args: Any, kwargs: Any) -> object:
    """Return what most often makes a call recompile. It is computed for every call, so it looks only at the top."""
    tensors = [each for each in (*args, *kwargs.values()) if type(each) is torch.Tensor and not each.is_nested]
    return torch.is_grad_enabled(), module is not None and module.training, *((t.shape, t.dtype) for t in tensors)
