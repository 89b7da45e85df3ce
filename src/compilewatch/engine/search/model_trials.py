"""Trials on the whole model, with a change or without. A change is always tried in the model file that a user gets."""

import statistics
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Accuracy, Outcome
from compilewatch.engine.checking.model_check import CheckSetup, check_fresh_inputs
from compilewatch.engine.checking.workloads import check_workload
from compilewatch.engine.compile.compiler import Compiler, compiler_for
from compilewatch.engine.devices import get_device
from compilewatch.engine.internals import dynamo
from compilewatch.engine.internals.switches import without_cached_graphs
from compilewatch.engine.measuring.timing.pairs import time_pairs
from compilewatch.engine.process.phases import Aborted, phase
from compilewatch.engine.search.changes.change import Change
from compilewatch.engine.search.changes.model_file import ModelFiles
from compilewatch.engine.search.trials import Search, Symptom, Trials
from compilewatch.engine.subjects.workloads import build_workload
from compilewatch.stages.coverage import measure_coverage

_CALLS_TO_SETTLE = 3  # the second call may make a value dynamic, and the third one that depends on it


class Speedup(NamedTuple):
    value: float
    is_disturbed: bool  # by other programs


class ModelTrials:
    """Call `check_afresh` first. It learns the model's inputs and files, as `setup` and `files`."""

    setup: CheckSetup
    files: ModelFiles

    def __init__(self, trials: Trials, case: Case) -> None:
        self.trials, self.case, self._job = trials, case, trials.job
        self._verdicts: dict[Change, Symptom] = {}

    def check_afresh(self) -> Search[Symptom]:
        """Check the unchanged model, without the graphs that the accuracy stage left in the cache."""
        compiler = self._compiler(self.case)

        def check() -> Symptom:
            with without_cached_graphs("diagnose"):
                return check_case(self.case, self._job, compiler)

        symptom = yield from self.trials.run("the model, compiled afresh", check)
        if CheckSetup.was_saved(compiler.folder):
            self.setup = CheckSetup.load(compiler.folder)
            self.files = ModelFiles(self.setup.checked(self.case), self._job, self.setup)
        return symptom

    def check_again(self) -> Search[Symptom]:
        return self.trials.run("the model again", self.unchanged_check())

    def unchanged_check(self) -> Callable[[], Symptom]:
        """Return a function for a child process to call."""
        return partial(check_case, self.case, self._job, self._compiler(self.case))

    def cures(self, change: Change) -> Search[bool]:
        """Return whether the model passes the accuracy check with this change, on its own inputs and on random ones."""
        return (yield from self.check(change)).passed

    def check(self, change: Change) -> Search[Symptom]:
        if change not in self._verdicts:
            case = self._changed(change)
            verify = partial(_verify, case, self._job, self._compiler(case))
            self._verdicts[change] = yield from self.trials.run(f"the model {change}", verify)
        return self._verdicts[change]

    def compiled_share(self, change: Change) -> Search[float]:
        """Return the share of the model's operators that Dynamo still captures."""
        measure = partial(measure_coverage, self._changed(change), self._job)
        outcome = yield from self.trials.run(f"coverage {change}", measure)
        coverage = outcome.coverage if isinstance(outcome, Outcome) else None
        return coverage.captured_ops / coverage.total_ops if coverage and coverage.total_ops else 0

    def keeps_recompiling(self, change: Change) -> Search[bool]:
        """Return whether every call compiles again, in which case Dynamo soon gives up and runs the code eagerly."""
        case = self._changed(change)
        count = partial(_keeps_recompiling, case, self._job, self._compiler(case))
        return (yield from self.trials.run(f"recompiles {change}", count)) is True

    def speedup(self, change: Change | None) -> Search[Speedup | None]:
        """Return the speedup over eager, from one process."""
        case = self._changed(change) if change else self.case
        measure = partial(_measure_speedup, case, self._job, self._compiler(case))
        speedup = yield from self.trials.run(f"the speedup {change or 'as it is'}", measure)
        return speedup if isinstance(speedup, Speedup) else None

    def with_graph_breaks(self) -> "ModelTrials":
        """Return trials in which a part of the model can run eagerly. For most variants, that is these."""
        relaxed = self.case.compiler.model_copy(update={"fullgraph": False, "ahead_of_time": False})
        if relaxed == self.case.compiler:
            return self
        other = ModelTrials(self.trials, self.case.model_copy(update={"compiler": relaxed}))
        other.setup, other.files = self.setup, self.files
        return other

    def _changed(self, change: Change) -> Case:
        changed = self.files.write(change, self.trials.new_folder() / "changed.py")
        return changed.model_copy(update={"compiler": self.case.compiler, "mode": self.case.mode})

    def _compiler(self, case: Case) -> Compiler:
        folder: Path = self.trials.new_folder()  # or AOTInductor would load an earlier trial's package
        return replace(compiler_for(case, self._job), folder=folder)


def check_case(case: Case, job: Job, compiler: Compiler) -> Symptom:
    return _symptom(check_workload(case, get_device(job.device), compiler))


def _verify(case: Case, job: Job, compiler: Compiler) -> Symptom:
    if not (symptom := check_case(case, job, compiler)).passed:
        return symptom
    try:
        fresh = _symptom(check_fresh_inputs(case, get_device(job.device), compiler))
    except Aborted as failure:
        fresh = Symptom(failure.status, str(failure))
    return fresh if fresh.passed else replace(fresh, detail=f"with random inputs, {fresh.detail}")


def _symptom(outcome: Outcome) -> Symptom:
    accuracy = outcome.accuracy or Accuracy()
    return Symptom(outcome.status, outcome.detail, accuracy.kind, accuracy.call, accuracy.tensor)


def _keeps_recompiling(case: Case, job: Job, compiler: Compiler) -> bool:
    workload = build_workload(case, get_device(job.device), compiler)
    with phase("running the model", "error"):
        for _ in range(_CALLS_TO_SETTLE):
            workload.step()
        with dynamo.record_events() as events:
            workload.step()
    return bool(events.recompiles)


def _measure_speedup(case: Case, job: Job, compiler: Compiler) -> Speedup:
    device = get_device(job.device)
    eager, compiled = build_workload(case, device), build_workload(case, device, compiler)
    with phase("timing", "error"):
        compiled.step()
        samples = time_pairs(eager.step, compiled.step, job)
    ratios = (a / b for a, b in zip(samples.eager_ms, samples.compiled_ms, strict=True))
    return Speedup(statistics.median(ratios), bool(samples.disturbed))
