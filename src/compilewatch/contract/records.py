"""The lines of a run's journal."""

from datetime import datetime
from typing import Literal

from compilewatch.contract.base import Frozen
from compilewatch.contract.exporters import Export
from compilewatch.contract.measurements import Accuracy, Compilation, Coverage, Environment, Load, Performance
from compilewatch.contract.microbench import Microbench
from compilewatch.contract.names import RunnerName, RunState, Stage, Status
from compilewatch.contract.plan import Plan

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


class RunChanged(Frozen):
    record: Literal["changed"] = "changed"
    changed_at: datetime
    state: RunState
    detail: str | None = None
