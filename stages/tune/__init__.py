"""The tune stage: search for the fastest way to compile a case that still passes the accuracy check."""

import math
import statistics
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from compilewatch.contract.case import Case
from compilewatch.contract.devices import DEVICES
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.profiles import Profile
from compilewatch.contract.tuning import Candidate, Tuning
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.checking.workloads import check_workload
from compilewatch.engine.search.change import Change
from compilewatch.engine.search.trials import BudgetSpent, Search, Trials
from compilewatch.engine.subjects.model import Model
from compilewatch.stages.isolation.protocol import CaseCoroutine, case_folder
from compilewatch.stages.shared.profiling import profile_case
from compilewatch.stages.shared.recorder import CompileRecorder, prepare_timed_compile
from compilewatch.stages.shared.timing import t_975, time_against
from compilewatch.stages.sources import model_of, skip_reason
from compilewatch.stages.tune.changes import changes_for
from compilewatch.stages.tune.program import tune_program

_SEARCH_PROCESSES = 3
_FINAL_PROCESSES = 6  # each, for the best candidate and the default
_CLEARLY_SLOWER = 0.9  # a candidate that is below this share of the best speedup is not timed again
_LEAST_GAIN = 1.03  # for a change to be kept during the search
_PASSED = Verdict("pass")


@dataclass
class _Contender:
    name: str
    model: Model
    cache: str
    verdict: Verdict = _PASSED
    cold_compile_s: float | None = None
    speedups: list[float] = field(default_factory=list)
    eager_ms: list[float] = field(default_factory=list)
    is_measured_again: bool = False

    @property
    def speedup(self) -> float:
        return statistics.geometric_mean(self.speedups) if self.verdict.passed and self.speedups else 0


def run_case(case: Case, job: Job) -> CaseCoroutine:
    if job.runs_programs:
        return (yield from tune_program(case, job))
    if case.compiler.backend != "inductor" or case.compiler.ahead_of_time:
        return Outcome(status="skipped", detail="the settings that are searched are those of torch.compile's Inductor")
    return (yield from _Tuner(case, job).run())


class _Tuner:
    """Adds one change at a time to the best candidate so far. Then it measures the best again, beside the default."""

    def __init__(self, case: Case, job: Job) -> None:
        self._case, self._job, self._model = case, job, model_of(case, job.device)
        self._trials = Trials(
            case_folder(case.id, job) / "tune", job.config.tune.budget, case.timeout, on_every_rank=True
        )
        self._default = self._best = _Contender(case.variant, self._model, "cache")  # the accuracy stage has checked it
        self._contenders = [self._default]

    def run(self) -> Search[Outcome]:
        default, trials = self._default, self._trials
        yield from self._time(default, _SEARCH_PROCESSES)
        if not default.verdict.passed:
            return Outcome(status=default.verdict.status, detail=default.verdict.detail)
        seconds_per_process = (self._job.config.tune.budget - trials.seconds_left) / _SEARCH_PROCESSES
        trials.seconds_left -= (2 * _FINAL_PROCESSES + _SEARCH_PROCESSES) * seconds_per_process  # kept for the end
        for name, change in changes_for(self._model, (yield from self._profile())):
            yield from self._try(name, change)
        chosen = yield from self._confirm()
        candidates = [_as_candidate(each, each is chosen) for each in self._contenders]
        return Outcome(status="pass", tuning=Tuning(candidates=candidates))

    def _profile(self) -> Search[Profile | None]:
        try:
            outcome = yield from self._trials.run(None, partial(profile_case, self._case, self._job))
        except BudgetSpent:
            return None
        return outcome.profile if isinstance(outcome, Outcome) else None

    def _try(self, name: str, change: Change) -> Search[None]:
        best, variant = self._best, change.apply_to(self._best.model.variant)
        variant = variant if DEVICES[self._job.device].has_cuda_graphs else variant.without_implied_cuda_graphs()
        settings = self._case.compiler.model_copy(update=vars(variant))
        is_impossible = settings.skip_reason(self._case.mode, self._job.device) or skip_reason(
            settings, best.model.device
        )
        if is_impossible or variant == best.model.variant:
            return
        name = name if best is self._default else f"{best.name}, {name}"
        new = _Contender(name, replace(self._model, variant=variant), f"tune-{len(self._contenders)}")
        self._contenders.append(new)
        try:
            check = partial(_check, new.model, self._job, self._trials.new_folder())
            checked = yield from self._trials.run(None, check, cache=new.cache)
        except BudgetSpent:
            checked = Verdict("skipped", "the budget ran out")
        new.verdict, new.cold_compile_s = (checked, None) if isinstance(checked, Verdict) else checked
        yield from self._time(new, 2)
        if new.speedup > _CLEARLY_SLOWER * best.speedup:
            yield from self._time(new, _SEARCH_PROCESSES - 2)
        if new.speedup > _LEAST_GAIN * best.speedup:
            self._best = new

    def _confirm(self) -> Search[_Contender]:
        """The best of several noisy measurements is likely to be a lucky one, so only new ones decide."""
        default, best = self._default, self._best
        if best is default:
            return default
        for each in (default, best):
            each.speedups, each.eager_ms, each.is_measured_again = [], [], True
        for each in (default, best, best, default) * (_FINAL_PROCESSES // 2):
            yield from self._time(each, 1)
        if not (default.speedup and best.speedup):
            return default
        logs = [[math.log(speedup) for speedup in each.speedups] for each in (default, best)]
        error = math.sqrt(sum(map(statistics.variance, logs)) / _FINAL_PROCESSES)
        is_faster = math.log(best.speedup / default.speedup) > t_975(2 * _FINAL_PROCESSES - 2) * error
        return best if is_faster else default

    def _time(self, contender: _Contender, processes: int) -> Search[None]:
        """Time it against the case's own eager step, so that a change of layout does not move the baseline too."""
        for _ in range(processes if contender.verdict.passed else 0):
            measure = partial(time_against, self._model, contender.model, self._job, self._trials.new_folder())
            samples = yield from self._trials.run(None, measure, cache=contender.cache, is_required=True)
            if isinstance(samples, Verdict):
                contender.verdict = samples
                return
            contender.speedups.append(samples.speedup)
            contender.eager_ms.append(statistics.median(samples.eager_ms))


def _check(model: Model, job: Job, folder: Path) -> tuple[Verdict, float | None]:
    """Put a candidate through the whole accuracy check. Return the verdict, and the seconds of its cold compile."""
    prepare_timed_compile(job)
    compiler = model.compiler(folder)
    recorder = CompileRecorder(compiler, "cold", timed=True)
    verdict = check_workload(model, compiler, recorder.run)
    return verdict, recorder.compilation.seconds if recorder.compilation else None


def _as_candidate(contender: _Contender, is_chosen: bool) -> Candidate:
    verdict, variant = contender.verdict, contender.model.variant
    return Candidate(
        candidate=contender.name,
        status=verdict.status,
        detail=verdict.detail,
        code=variant.as_python(),
        variant_table=variant.as_toml("tuned"),
        cold_compile_s=contender.cold_compile_s,
        speedups=contender.speedups if verdict.passed else [],
        eager_ms=contender.eager_ms if verdict.passed else [],
        is_measured_again=contender.is_measured_again,
        chosen=is_chosen,
    )
