"""The result of a check."""

import traceback
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

from compilewatch.contract.names import Layer, Status
from compilewatch.engine.process.phases import Aborted

# What differs in a mismatch.
Kind = Literal[
    "values", "gradient", "mutation", "nonfinite", "dtype", "shape", "structure", "aliasing", "random", "overrun",
    "bias", "trajectory", "memory", "recompiles",  # these four show only in a training loop
]  # fmt: skip
_WRONG_VALUES = ("values", "gradient", "mutation", "nonfinite", "dtype", "shape", "structure")
# Why a check is inconclusive.
Doubt = Literal["unstable", "noise", "other_draws", "constant_output", "nothing_captured", "no_results", "own_fault"]


def first_cause(error: BaseException) -> BaseException:
    """Return the exception behind those that torch.compile wraps it in."""
    while cause := getattr(error, "inner_exception", error.__cause__):
        error = cause
    return error


@dataclass(frozen=True)
class Verdict:
    """Whether compiled code agrees with eager. The fields that the `accuracy` view has too mean the same there."""

    status: Status
    detail: str | None = None
    kind: Kind | None = None
    doubt: Doubt | None = None
    call: int | None = None  # counted from 1; in a training loop, the step
    tensor: str | None = None  # the one that failed, or else the one furthest from the reference
    error: float | None = None  # compiled's relative distance from the reference
    eager_error: float | None = None  # eager's
    reference: Literal["eager", "float64"] | None = None
    compared: frozenset[str] = frozenset()  # those of output, gradient, input, buffer and parameter that there were
    warnings: tuple[str, ...] = ()  # harmless differences, and what could not be checked
    blame: Layer | None = None  # the first layer of the compiler that shows the fault
    raised_by: tuple[str, ...] = ()  # for an error: the type of its first cause, and the function that raised that
    raised_in_backward: bool = False
    rank: int | None = None  # the one at fault, if the others are not
    quantization_error: float | None = None
    quantized_share: float | None = None
    trajectory: tuple[dict[str, Any], ...] | None = None  # the fields of a `TrajectoryPoint` for each step or token

    @staticmethod
    def of_failure(failure: Aborted) -> "Verdict":
        """Return the verdict on a check that ended early."""
        if failure.status != "error" or not (error := failure.__cause__):
            return Verdict(failure.status, str(failure), "overrun" if failure.status == "crash" else None)
        in_backward = any("backward" in frame.name for frame in traceback.extract_tb(error.__traceback__))
        error = first_cause(error)
        function = [frame.name for frame in traceback.extract_tb(error.__traceback__)][-1:]
        raised_by = (type(error).__name__, *function)
        return Verdict("error", str(failure), raised_by=raised_by, raised_in_backward=in_backward)

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    def shows(self, fault: "Verdict") -> bool:
        """Return whether this can be the same fault, seen in a part of the model."""
        if self.status != fault.status or self.raised_by != fault.raised_by:
            return False
        # Wrong aliasing shows as wrong values only after a write. Most models have some that is harmless.
        related = (*_WRONG_VALUES, "aliasing") if fault.kind == "mutation" else _WRONG_VALUES
        return self.kind == fault.kind or (self.kind in related and fault.kind in related)

    def with_prefix(self, words: str) -> "Verdict":
        """Return the verdict with a detail that starts with these words, such as "on rank 1"."""
        return replace(self, detail=f"{words}, {self.detail}")

    def doubted(self, doubt: Doubt, detail: str) -> "Verdict":
        return replace(self, status="inconclusive", kind=None, doubt=doubt, detail=detail)

    def with_warnings(self, warnings: Iterable[str]) -> "Verdict":
        return replace(self, warnings=tuple(dict.fromkeys([*self.warnings, *warnings])))
