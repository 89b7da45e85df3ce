"""The result of a check."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from compilewatch.contract.names import Status

# What differs in a mismatch.
Kind = Literal[
    "values", "gradient", "mutation", "nonfinite", "dtype", "shape", "structure", "aliasing", "random",
    "bias", "trajectory", "memory", "recompiles",  # these four show only in a training loop
]  # fmt: skip
# Why a check is inconclusive.
Doubt = Literal["unstable", "noise", "other_draws", "constant_output", "nothing_captured", "no_results", "own_fault"]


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

    def with_warnings(self, warnings: Iterable[str]) -> "Verdict":
        return replace(self, warnings=tuple(dict.fromkeys([*self.warnings, *warnings])))
