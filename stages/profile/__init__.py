"""The profile stage: divide a step's time among the source lines of a model or a program, eager and compiled."""

from functools import partial

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.engine.process.children import ProcessSpec
from compilewatch.stages.isolation.protocol import CaseCoroutine
from compilewatch.stages.profile.program import profile_program
from compilewatch.stages.shared.profiling import profile_case


def run_case(case: Case, job: Job) -> CaseCoroutine:
    if job.runs_programs:
        return (yield from profile_program(case, job))
    return (yield ProcessSpec(partial(profile_case, case, job), case.timeout)).outcome
