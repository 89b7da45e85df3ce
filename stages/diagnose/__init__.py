"""The diagnose stage: take a failed case to its line, a minimal script and a verified workaround.

It is a search. This process decides what to try next, and each trial runs in a child process, since it may crash.
Start reading at diagnosis.py.
"""

import traceback
from functools import partial
from pathlib import Path

from compilewatch.contract.case import Case
from compilewatch.contract.diagnosis import EarlierFault, WorkaroundCheck
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.engine.process.phases import describe_error
from compilewatch.engine.saved_facts import SavedFacts
from compilewatch.engine.scripts.minimal_running import ScriptRun, run_script
from compilewatch.engine.search.trials import BudgetSpent, Trials
from compilewatch.stages.diagnose.diagnosis import Diagnoser
from compilewatch.stages.diagnose.generated import diagnose_generated
from compilewatch.stages.diagnose.saved_calls import diagnose_saved_call
from compilewatch.stages.isolation.protocol import CaseCoroutine, case_folder


def run_case(case: Case, job: Job) -> CaseCoroutine:
    trials = Trials(case_folder(case.id, job) / "diagnose", job.config.diagnose.budget, case.timeout)
    try:
        if case.id in job.earlier_faults:
            return (yield from _look_for(job.earlier_faults[case.id], trials))
        if case.source.kind == "generated":
            return (yield from diagnose_generated(case, job, job.failures[case.id], trials))
        if saved := SavedFacts.of(case.source.target):
            return (yield from diagnose_saved_call(case, job, job.failures[case.id], trials, saved))
        return (yield from Diagnoser(case, job, job.failures[case.id], trials).run())
    except BudgetSpent:
        return Outcome(status="inconclusive", detail=f"the budget of {job.config.diagnose.budget:g} s ran out")
    except Exception as error:  # this runs in the parent, where it would end the other cases too
        traceback.print_exc()
        return Outcome(status="inconclusive", detail=f"compilewatch itself failed: {describe_error(error)}")


def _look_for(fault: EarlierFault, trials: Trials) -> CaseCoroutine:
    """Run an earlier diagnosis's minimal script, to learn whether this torch still needs its workaround."""
    try:
        ran = yield from trials.run(
            "an earlier minimal script", partial(run_script, fault.minimal_text, Path("minimal.py"))
        )
    except BudgetSpent:
        return Outcome(status="inconclusive", detail="the budget ran out before the minimal script ended")
    if not isinstance(ran, ScriptRun) and ran.status != "crash":
        return Outcome(status="inconclusive", detail=ran.detail)
    is_needed = not isinstance(ran, ScriptRun) or ran.failed
    return Outcome(status="pass", workaround_check=WorkaroundCheck(diagnosed_run=fault.run_id, is_needed=is_needed))
