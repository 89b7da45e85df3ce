"""Profile a program: run it in eager and compiled, each time up to a few steps in which nothing is compiled."""

import pickle
import shutil
import statistics
from functools import partial
from pathlib import Path

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.program_runs import RunOptions
from compilewatch.engine.process.children import ProcessSpec
from compilewatch.engine.watch.step_profiler import LEAST_STEPS, SUFFIX, ProgramProfile
from compilewatch.stages.isolation.protocol import CaseCoroutine, case_folder
from compilewatch.stages.shared.attribution import Attribution, MeasuredSide
from compilewatch.stages.shared.profiling import name_launches, profile_of, trace_file
from compilewatch.stages.shared.programs import run_watched, watched_before
from compilewatch.watching.times import steps_without_compiling

_WARM_UP_STEPS = 3


def profile_program(case: Case, job: Job) -> CaseCoroutine:
    watched, events = watched_before(case, job)
    if watched.status not in ("pass", "inconclusive") or not (found := steps_without_compiling(events)):
        return Outcome(status="skipped", detail=f"watch ended with {watched.status}")
    function, steps = found
    if len(steps) < LEAST_STEPS:
        detail = f"it takes {len(steps)} steps in a row without compiling, and a profile needs {LEAST_STEPS}"
        return Outcome(status="inconclusive", detail=f"{detail}. Let it call {function[0]} more often")
    steps = steps[min(_WARM_UP_STEPS, (len(steps) - LEAST_STEPS) // 2) :]
    files = []
    for side in ("eager", "compiled"):
        folder = case_folder(case.id, job) / f"profile-{side}"
        window = {"profiled": function, "profiled_steps": (steps.start, len(steps))}
        options = RunOptions(checks=False, is_seeded=True, is_eager=side == "eager", **window)  # type: ignore[arg-type]
        outcome = yield from run_watched(case, job, folder, options)
        if not (saved := sorted(folder.glob(f"*{SUFFIX}"))):
            return Outcome(status="inconclusive", detail=f"its {side} run gave no profile: {_why(outcome)}")
        files.append(saved[0])  # of several ranks, the one that finished first
    return (yield ProcessSpec(partial(_attribute, case, job, files), case.timeout)).outcome


def _why(outcome: Outcome) -> str:
    faults = [each.detail for each in outcome.program.findings if each.kind == "own_fault"] if outcome.program else []
    if faults:
        return f"compilewatch itself failed: {faults[0].strip().splitlines()[-1]}"
    return "it ended sooner than when it was watched" if outcome.status == "inconclusive" else str(outcome.detail)


def _attribute(case: Case, job: Job, files: list[Path]) -> Outcome:
    eager: ProgramProfile = pickle.loads(files[0].read_bytes())
    compiled: ProgramProfile = pickle.loads(files[1].read_bytes())
    shutil.copyfile(files[1].with_suffix(".json"), trace_file(case, job))
    name_launches(trace_file(case, job), compiled.origins, compiled.finder)
    sides = (
        MeasuredSide("eager", eager.step_map, eager.steps),
        MeasuredSide("compiled", compiled.step_map, compiled.steps),
    )
    attribution = Attribution(*sides, compiled.origins, compiled.finder)
    step_ms = [statistics.median(each.plain_ms) for each in (eager, compiled)]
    return Outcome(status="pass", profile=profile_of(case, job, attribution, step_ms, compiled.resident_bytes, []))
