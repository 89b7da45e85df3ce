"""Settings and journal records of the experiments: compare, confirm and bisect.

An experiment measures a base run and one or more head runs. It times them in rounds: one round times one case once in
the base and once in the head, so that a slow period of the machine affects both.
"""

from typing import Literal

from pydantic import Field

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.program_runs import RunOptions
from compilewatch.contract.stages import Stage

ExperimentKind = Literal["compare", "confirm", "bisect"]
StepVerdict = Literal["good", "bad", "skipped"]
# What a round measures: run `times`; `all` of run times, warm compile time and peak memory; or `cold` compile time.
RoundKind = Literal["times", "all", "cold"]


class CompareSettings(FrozenModel):
    """How long two environments are timed against each other. See docs/compare.md.

    One round times a case once in each environment.
    """

    min_rounds: int = Field(4, ge=3)
    """The smallest number of rounds for a case."""
    max_rounds: int = Field(24, ge=3)
    """The largest number of rounds for a case. A cold compile is repeated at most six times."""
    resolution: float = Field(0.08, gt=0, allow_inf_nan=False)
    """Rounds continue until a change in run time is shown, or until a change of this size is unlikely. 0.08 is 8%.
    The size is fixed at 35% for compile times and 3% for memory.
    """
    budget: float = Field(300, gt=0, allow_inf_nan=False)
    """No further round starts once a case has taken this many seconds, on both sides together. `compare --budget`
    overrides it.
    """
    precision: float | None = Field(None, gt=0, lt=0.1)
    """If it is set, rounds continue until the interval of each compiled time reaches no further than this to either
    side, and any larger change is reported. 0.005 is 0.5%. Only `budget` then limits the rounds. `compare
    --precision` overrides it.
    """


class ExperimentRole(FrozenModel):
    """Marks a run as part of an experiment. The experiment's id is the id of its base run."""

    kind: ExperimentKind
    label: str  # its environment, as the user named it
    base_run: str | None = None  # None in the base itself
    parent_run: str | None = None  # the nightly run whose suspect or regression is being examined
    is_eager: bool = False  # whether its programs run with the compiler off


class RoundRequest(FrozenModel):
    """The host's request to a running stage to time one case once."""

    case_id: str
    kind: RoundKind
    program_run: RunOptions | None = None  # if a program is to be traced, and not timed


class RoundSide(FrozenModel):
    """What one round measured in the base, or in the head."""

    eager_ms: list[float] = []
    compiled_ms: list[float] = []  # the first ones pair up with `eager_ms`
    disturbed: bool = False  # whether other work was using the machine
    measures: dict[str, float] = {}  # compile times and peak memory, by metric


class Round(FrozenModel):
    """One timing round. It is stored in the head run's journal."""

    record: Literal["round"] = "round"
    stage: Stage
    case_id: str
    number: int
    base: RoundSide
    head: RoundSide
    seconds: float | None = None  # of both sides


class Divergence(FrozenModel):
    """Where the numbers of a program first part from the base's, on one rank."""

    rank: int | None
    step: int | None
    file: str | None
    line: int | None
    tensor: str | None = None
    detail: str


class Numbers(FrozenModel):
    """Whether a program computes the same in the head as in the base. It is stored in the head run's journal."""

    record: Literal["numbers"] = "numbers"
    case_id: str
    is_decided: bool
    is_expected: bool = False  # whether other numbers are no regression, because the program itself was edited
    detail: str | None = None  # how much was found to agree, or why nothing was decided
    divergences: list[Divergence] = []


class Confirmation(FrozenModel):
    """The result of measuring a suspected slowdown again. It is stored in the journal of the run that saw it."""

    record: Literal["confirmation"] = "confirmation"
    case_id: str
    metric: str
    verdict: Literal["confirmed", "refuted", "undecided"]
    good_run: str  # the last good run, whose environment was the base
    measured_run: str | None = None  # the comparison's head
    change: float | None = None
    change_low: float | None = None
    change_high: float | None = None
    rounds: int | None = None
    detail: str | None = None


class BisectStep(FrozenModel):
    """The verdict on one version that a bisection tried. It is stored in the base run's journal."""

    record: Literal["step"] = "step"
    version: str
    rank: int  # its index among the versions, where the good end is 0
    verdict: StepVerdict
    measured_run: str | None = None
    reused: bool = False  # whether the verdict came from an earlier run
    detail: str | None = None


class BisectResult(FrozenModel):
    """A bisection's answer, stored in the base run's journal. If `first_bad` is None, `detail` says why."""

    record: Literal["bisected"] = "bisected"
    good: str
    bad: str
    case_id: str | None = None
    metric: str | None = None
    finding: str | None = None  # the id of the regression that was bisected
    last_good: str | None = None
    first_bad: str | None = None
    untested: list[str] = []  # versions between those two; any of them may be the first bad one
    last_good_run: str | None = None
    first_bad_run: str | None = None
    code_diff: str | None = None
    detail: str | None = None
