"""The records of a run's journal, a JSON Lines file from which the database is built."""

from datetime import datetime
from typing import Literal

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.experiments import ExperimentRole
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.names import RunnerName, RunState, Status
from compilewatch.contract.plan import Plan
from compilewatch.contract.regressions import RegressionSettings
from compilewatch.contract.stages import Stage
from compilewatch.contract.workloads import Mode

FORMAT = 3  # tests/README.md says when to raise it


class Result(FrozenModel):
    """The outcome of one case in one stage."""

    record: Literal["result"] = "result"
    stage: Stage
    case_id: str
    outcome: Outcome
    seconds: float | None = None
    blocked_by: Stage | None = None  # the stage whose failure kept the case from this one
    log: str | None = None  # relative to the home folder
    reused_from: str | None = None  # the run that measured this, if an incremental run took it from there


class Interim(FrozenModel):
    """What a case is doing before it has a result. It is not part of the journal."""

    case_id: str
    detail: str
    so_far: Outcome | None = None  # the result to store if the user stops the run now


class RunStarted(FrozenModel):
    """The first record of a measured run."""

    record: Literal["started"] = "started"
    format: int = FORMAT
    run_id: str
    started_at: datetime
    ordered_at: datetime | None = None  # its place among the home's runs, if not `started_at`; see store/order.py
    runner: RunnerName
    plan: Plan
    role: ExperimentRole | None = None


class RunChanged(FrozenModel):
    """The run has ended, or has been resumed."""

    record: Literal["changed"] = "changed"
    changed_at: datetime
    state: RunState
    detail: str | None = None


class ImportStarted(FrozenModel):
    """The first record of an imported run, which has no plan and no environment."""

    record: Literal["import"] = "import"
    format: int = FORMAT
    run_id: str
    started_at: datetime
    ordered_at: datetime | None = None  # as in `RunStarted`
    track: str
    device: str
    torch_version: str | None = None
    machine: str
    regressions: RegressionSettings = RegressionSettings()


class ImportedCase(FrozenModel):
    """The values that an imported file gives for one case in one stage."""

    stage: Literal["coverage", "accuracy", "performance"]
    model: str
    mode: Mode = "inference"
    dtype: str = "native"
    variant: str = "default"
    suite: str | None = None
    batch_size: int | None = None
    planned_only: bool = False  # True if the file should have a row for it, and has none
    status: Status | None = None  # None where the file holds values and no verdict
    detail: str | None = None
    measures: dict[str, float] = {}  # by the views' column names


class ImportedCases(FrozenModel):
    record: Literal["imported"] = "imported"
    cases: list[ImportedCase]


class AcceptedChange(FrozenModel):
    """An accepted regression as it was then. By this it is found again if an import or a retraction moves its start.

    The times are the `ordered_at` of runs.
    """

    series_key: str
    model: str | None
    metric: str
    baseline: float
    value: float
    previous_since: datetime | None  # when the series' regression before this one began
    since: datetime
    until: datetime  # the series' last run before it recovered or regressed again, or else its latest


class RegressionAccepted(FrozenModel):
    """A user's note on a regression, written by `compilewatch accept`. `episode` is the regression's id."""

    record: Literal["accepted"] = "accepted"
    episode: str
    accepted_at: datetime
    note: str
    change: AcceptedChange | None = None
