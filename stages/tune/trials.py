"""Check and time one candidate. Each function runs in a process of its own."""

from dataclasses import replace
from pathlib import Path

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome, Performance
from compilewatch.engine.checking.workloads import check_workload
from compilewatch.engine.compile.compiler import compiler_for, prepare_timed_compile
from compilewatch.engine.compile.recorder import CompileRecorder
from compilewatch.engine.devices import get_device
from compilewatch.engine.measuring.timing.pairs import time_pairs
from compilewatch.engine.measuring.timing.ranks import time_pairs_on_ranks
from compilewatch.engine.process.phases import phase
from compilewatch.engine.subjects.workloads import build_workload
from compilewatch.engine.tensors import Function


def check_candidate(candidate: Case, job: Job, folder: Path) -> Outcome:
    """Compile it cold, and put it through the whole accuracy check."""
    prepare_timed_compile(job)
    compiler = replace(compiler_for(candidate, job), folder=folder)
    recorder = CompileRecorder(compiler, "cold", timed=True)

    def recorded(step: Function) -> object:
        with recorder.recording():
            return step()

    outcome = check_workload(candidate, get_device(job.device), compiler, recorded)
    return outcome.model_copy(update={"compilation": recorder.compilation})


def time_candidate(case: Case, candidate: Case, job: Job) -> Outcome:
    """Time it against the case's own eager step, so that a change of layout does not move the baseline too."""
    device = get_device(job.device)
    eager, compiled = build_workload(case, device), build_workload(candidate, device, compiler_for(candidate, job))
    with phase("timing", "error"):
        compiled.step()
        samples = (time_pairs_on_ranks if case.ranks > 1 else time_pairs)(eager.step, compiled.step, job)
    return Outcome(status="pass", performance=Performance(processes=[samples]))
