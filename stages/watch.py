"""The watch stage: run one of the user's programs, and report on its compiled calls. engine/watch/ observes them."""

import shutil

from compilewatch.contract.case import Case
from compilewatch.contract.experiments import RoundKind
from compilewatch.contract.job import Job
from compilewatch.contract.program_runs import RunOptions
from compilewatch.stages.isolation.protocol import CaseCoroutine
from compilewatch.stages.shared.programs import empty_cache, run_watched
from compilewatch.watching.outcome import log_folder


def run_case(case: Case, job: Job) -> CaseCoroutine:
    return (yield from run_watched(case, job, log_folder(job.artifacts, case.id), RunOptions()))


def run_round(case: Case, job: Job, kind: RoundKind) -> CaseCoroutine:
    """Run the program once more for a comparison. Unless the round is cold, it finds its compiled code in the cache."""
    if options := job.program_run:  # the host reads its trace, and then removes that
        folder = log_folder(job.artifacts, case.id, is_checked=options.checks)
        return (yield from run_watched(case, job, folder, options))
    if kind == "cold":
        empty_cache(case, job)
    folder = log_folder(job.artifacts, case.id, is_checked=False)
    outcome = yield from run_watched(case, job, folder, RunOptions(checks=False, is_seeded=True))
    shutil.rmtree(folder, ignore_errors=True)
    has_times = outcome.status == "inconclusive" and outcome.program and outcome.program.is_complete
    return outcome.model_copy(update={"status": "pass", "detail": None}) if has_times else outcome
