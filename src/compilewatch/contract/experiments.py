"""Compare, confirm and bisect: their settings, and what they add to the journal."""

from typing import Literal

from pydantic import Field

from compilewatch.contract.base import Frozen
from compilewatch.contract.names import Stage

Kind = Literal["compare", "confirm", "bisect"]
StepVerdict = Literal["good", "bad", "skipped"]
# What a round measures. `all` adds the warm compile time and the peaks to `times`.
Extent = Literal["times", "all", "cold"]


class CompareSettings(Frozen):
    """The config's `[compare]` table."""

    min_rounds: int = Field(4, ge=3)
    max_rounds: int = Field(24, ge=3)
    resolution: float = Field(0.08, gt=0, allow_inf_nan=False)  # rounds go on until a change this large is ruled out
    budget: float = Field(300, gt=0, allow_inf_nan=False)  # seconds a case, past which no further round is started


class Role(Frozen):
    """A run's part in an experiment. The experiment's id is that of its base, with which the others are compared."""

    kind: Kind
    label: str  # its environment, as the user named it
    base_run: str | None = None  # None in the base itself
    parent_run: str | None = None  # the run whose findings are being followed up


class Order(Frozen):
    """What the host asks of a stage that times in rounds."""

    case_id: str
    extent: Extent


class Reading(Frozen):
    """One side of a round."""

    eager_ms: list[float] = []
    compiled_ms: list[float] = []
    disturbed: bool = False
    measures: dict[str, float] = {}  # compile times and peaks, by metric


class Round(Frozen):
    """In the head's journal."""

    record: Literal["round"] = "round"
    stage: Stage
    case_id: str
    number: int
    base: Reading
    head: Reading


class Confirmation(Frozen):
    """In the journal of the run that left the suspect."""

    record: Literal["confirmation"] = "confirmation"
    case_id: str
    metric: str
    verdict: Literal["confirmed", "refuted", "undecided"]
    good_run: str  # whose environment it was measured against
    measured_run: str | None = None  # the comparison's head
    change: float | None = None
    change_low: float | None = None
    change_high: float | None = None
    rounds: int | None = None
    detail: str | None = None


class BisectStep(Frozen):
    """In the base's journal."""

    record: Literal["step"] = "step"
    version: str
    rank: int  # its place between the good end, which is 0, and the bad
    verdict: StepVerdict
    measured_run: str | None = None
    reused: bool = False
    detail: str | None = None


class Bisected(Frozen):
    """In the base's journal. Without `first_bad`, `detail` says why there is none."""

    record: Literal["bisected"] = "bisected"
    good: str
    bad: str
    case_id: str | None = None
    metric: str | None = None
    finding: str | None = None
    last_good: str | None = None
    first_bad: str | None = None
    untested: list[str] = []  # between those two, and so as likely to be the first bad one
    last_good_run: str | None = None
    first_bad_run: str | None = None
    code_diff: str | None = None
    detail: str | None = None
