"""The coverage stage: measure how much of a model Dynamo captures, and find the user's lines where it cannot."""

from pathlib import Path

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Coverage, Outcome
from compilewatch.engine.measuring.coverage import measure_coverage
from compilewatch.engine.process.children import ProcessSpec
from compilewatch.engine.subjects.model import Model
from compilewatch.stages.isolation.protocol import CaseCoroutine, case_folder
from compilewatch.stages.shared.recorder import record_cold_compile
from compilewatch.stages.sources import model_of
from compilewatch.watching.advice import advised


def run_case(case: Case, job: Job) -> CaseCoroutine:
    """Trace the case. Only a real compile shows Inductor's fallbacks, so compile it too unless accuracy will."""
    model, folder = model_of(case, job.device), case_folder(case.id, job)
    traced = yield ProcessSpec(lambda: _trace(model, folder), case.timeout)
    if "accuracy" in job.planned_stages or traced.outcome.status != "pass":
        return traced.outcome
    seconds = case.timeout - traced.charged_seconds
    compiled = yield ProcessSpec(lambda: record_cold_compile(model, folder, timed=False), seconds)
    return compiled.outcome.model_copy(update={"coverage": traced.outcome.coverage})


def _trace(model: Model, folder: Path) -> Outcome:
    fields, different = measure_coverage(model, folder)
    for name, kind in (("breaks", "graph_break"), ("recompiles", "recompile"), ("skipped_frames", "skipped_frame")):
        fields[name] = advised(kind, fields[name])
    coverage = Coverage(**fields)
    if coverage.graph_calls == 0:
        causes = [*coverage.skipped_frames, *coverage.breaks]
        detail = "nothing was captured" + (f": {causes[0].reason}" if causes else "")
        return Outcome(status="inconclusive", detail=detail, coverage=coverage)
    return Outcome(status="pass", detail=different, coverage=coverage)
