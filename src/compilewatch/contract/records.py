"""The lines of a run's journal."""

from datetime import datetime
from typing import Literal

from compilewatch.contract.base import Frozen
from compilewatch.contract.experiments import Role
from compilewatch.contract.exporters import Export
from compilewatch.contract.measurements import Accuracy, Compilation, Coverage, Environment, Load, Performance
from compilewatch.contract.microbench import Microbench
from compilewatch.contract.names import Mode, RunnerName, RunState, Stage, Status
from compilewatch.contract.plan import Plan
from compilewatch.contract.regressions import RegressionSettings

FORMAT = 1


class Outcome(Frozen):
    """How a case ended, with whatever was measured on the way."""

    status: Status
    detail: str | None = None

    environment: Environment | None = None
    load: Load | None = None
    coverage: Coverage | None = None
    accuracy: Accuracy | None = None
    compilation: Compilation | None = None
    performance: Performance | None = None
    microbench: Microbench | None = None
    export: Export | None = None


class Result(Frozen):
    record: Literal["result"] = "result"
    stage: Stage
    case_id: str
    outcome: Outcome
    seconds: float | None = None
    blocked_by: Stage | None = None  # the stage whose failure kept the case from this one
    log: str | None = None  # relative to the home folder


class RunStarted(Frozen):
    record: Literal["started"] = "started"
    format: int = FORMAT
    run_id: str
    started_at: datetime
    runner: RunnerName
    plan: Plan
    role: Role | None = None


class RunChanged(Frozen):
    record: Literal["changed"] = "changed"
    changed_at: datetime
    state: RunState
    detail: str | None = None


class ImportStarted(Frozen):
    """The first line of an imported run, which has no plan and no environment."""

    record: Literal["import"] = "import"
    format: int = FORMAT
    run_id: str
    started_at: datetime
    track: str
    device: str
    torch_version: str | None = None
    machine: str
    regressions: RegressionSettings = RegressionSettings()


class ImportedCase(Frozen):
    """What a file says of one case in one stage."""

    stage: Literal["coverage", "accuracy", "performance"]
    model: str
    mode: Mode = "inference"
    dtype: str = "native"
    variant: str = "default"
    suite: str | None = None
    batch_size: int | None = None
    planned_only: bool = False  # it should have had a row, and has none
    status: Status | None = None  # None where the file holds values and no verdict
    detail: str | None = None
    measures: dict[str, float] = {}  # by the views' column names


class Imported(Frozen):
    record: Literal["imported"] = "imported"
    cases: list[ImportedCase]


class Accepted(Frozen):
    record: Literal["accepted"] = "accepted"
    episode: str
    accepted_at: datetime
    note: str
