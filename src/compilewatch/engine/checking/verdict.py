"""The result of a check."""

from dataclasses import dataclass
from typing import Literal

from compilewatch.contract.names import Status


@dataclass(frozen=True)
class Verdict:
    """Whether compiled agrees with eager. The fields after `detail` are described by the contract's `Accuracy`."""

    status: Status
    detail: str | None = None
    kind: str | None = None
    call: int | None = None
    tensor: str | None = None
    error: float | None = None
    eager_error: float | None = None
    reference: Literal["eager", "float64"] | None = None
    warnings: tuple[str, ...] = ()
