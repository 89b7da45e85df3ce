"""Choose the calls to check."""

import time
from dataclasses import dataclass, field
from typing import Any

import torch

FIRST_CALLS = 3
_MAX_TIMED_CALLS = 16  # of one series
_MAX_SIGNATURES = 16  # of one series; a program with dynamic shapes has no end of them
# A program of many very quick calls earns almost no checks. So the second half of the free seconds goes to calls that
# are ever further apart, and a lasting fault is still seen.
_RESERVED_SHARE, _MIN_SPACING = 0.5, 0.05
_CHECKS_SET_ASIDE = 3  # for the calls to come that are checked whatever the budget
_COST_IN_DOUBT = 4  # in ordinary checks: a near tie needs further eager runs, and a check cannot stop halfway


@dataclass(eq=False)
class CallSeries:
    """The calls of one function in one mode, such as training. Each series gets an equal share of the budget."""

    calls: int = 0
    spent: float = 0
    last_checked: int = 0
    last_cost: float = 0
    is_newly_compiled: bool = False
    timed_calls: int = 0
    _signatures: set[object] = field(default_factory=set)

    def requires_a_check(self, signature: object) -> bool:
        """Return True for the first calls, calls 8, 64, 512 and so on, new shapes, and the call after a compile.

        A call must be recorded before it runs, when it is not yet known whether it will recompile. One with a new
        signature probably will.
        """
        is_new = len(self._signatures) < _MAX_SIGNATURES and signature not in self._signatures
        if is_new:
            self._signatures.add(signature)
        was_compiled, self.is_newly_compiled = self.is_newly_compiled, False
        is_power_of_eight = self.calls.bit_count() == 1 and self.calls.bit_length() % 3 == 1
        return self.calls <= FIRST_CALLS or is_power_of_eight or is_new or was_compiled


class Budget:
    """Checks may take `free_seconds`, and `overhead` times as long as the program's own work has taken.

    A series that starts late gets its share even if the earlier ones have used up everything.
    """

    def __init__(self, free_seconds: float, overhead: float) -> None:
        self._free_seconds, self._overhead = free_seconds, overhead
        self._start: float | None = None  # the first call's time, moved on by all that is not the program's own work
        self._series: dict[object, CallSeries] = {}
        self.disturbances = 0  # how often time has been left out

    def series(self, key: object) -> CallSeries:
        if key not in self._series:
            self._series[key] = CallSeries()
        return self._series[key]

    def allows_a_check(self, series: CallSeries) -> bool:
        left = self.seconds_left(series) - _CHECKS_SET_ASIDE * series.last_cost
        if left > _RESERVED_SHARE * self._free_seconds / len(self._series):
            return True
        if left <= _COST_IN_DOUBT * series.last_cost:
            return False
        return series.calls > series.last_checked * (1 + max(_MIN_SPACING, 2 * series.last_cost / left))

    def allows_timing(self, series: CallSeries) -> bool:
        """Return whether a call that is being checked may be timed in eager too. The first call is never typical."""
        return series.calls > 1 and series.timed_calls < _MAX_TIMED_CALLS and self.seconds_left(series) > 0

    def seconds_left(self, series: CallSeries) -> float:
        now = time.perf_counter()
        self._start = self._start or now
        return (self._free_seconds + self._overhead * (now - self._start)) / len(self._series) - series.spent

    def charge(self, series: CallSeries, call: int, seconds: float) -> None:
        series.spent += seconds
        series.last_cost = seconds + (series.last_cost if call == series.last_checked else 0)
        series.last_checked = max(call, series.last_checked)

    def leave_out(self, seconds: float) -> None:
        """Note time that went into compiling or checking, and so earns no further checks."""
        self.disturbances += 1
        if self._start:
            self._start += seconds


class Backoff:
    """Spaces out the attempts at something that keeps failing: the first three, and then ever further apart."""

    def __init__(self) -> None:
        self._failures = self._to_skip = 0

    def allows(self) -> bool:
        """Return whether to make an attempt now. Each call counts as an occasion."""
        self._to_skip -= 1
        return self._to_skip < 0

    def note_failure(self) -> None:
        self._failures += 1
        self._to_skip = 2 ** (self._failures - FIRST_CALLS + 1) if self._failures >= FIRST_CALLS else 0

    def note_success(self) -> None:
        self._failures = self._to_skip = 0


def mode_of(module: torch.nn.Module | None) -> object:
    return torch.is_grad_enabled(), module is not None and module.training


def signature_of(args: Any, kwargs: Any) -> object:
    """Return what most often makes a call recompile. It is computed for every call, so it looks only at the top."""
    tensors = [each for each in (*args, *kwargs.values()) if type(each) is torch.Tensor and not each.is_nested]
    return tuple((each.shape, each.dtype) for each in tensors)
