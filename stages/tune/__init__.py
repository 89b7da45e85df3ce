"""The tune stage: search for the fastest way to compile a case that still passes the accuracy check."""

import math
import statistics
from collections.abc import Generator
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from compilewatch.contract.case import Case
from compilewatch.contract.devices import DEVICES
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Compilation, Outcome
from compilewatch.contract.tuning import Candidate, Tuning
from compilewatch.engine.devices import get_device
from compilewatch.engine.measuring.timing.stopping import t_975
from compilewatch.engine.search.moves import Move, as_python, as_toml, moves_for
from compilewatch.stages import profile
from compilewatch.stages.isolation.protocol import CaseCoroutine, ProcessResult, ProcessSpec, case_folder
from compilewatch.stages.tune.trials import check_candidate, time_candidate

_SEARCH_PROCESSES = 3
_FINAL_PROCESSES = 6  # each, for the best candidate and the default
_CLEARLY_SLOWER = 0.9  # a candidate that is below this share of the best speedup is not timed again
_LEAST_GAIN = 1.03  # for a change to be kept during the search
_Result = TypeVar("_Result")
_Steps = Generator[ProcessSpec, ProcessResult, _Result]


@dataclass
class _Trial:
    name: str
    case: Case
    cache: str
    outcome: Outcome = field(default_factory=lambda: Outcome(status="pass"))
    compilation: Compilation | None = None
    speedups: list[float] = field(default_factory=list)
    eager_ms: list[float] = field(default_factory=list)
    is_measured_again: bool = False

    @property
    def speedup(self) -> float:
        return statistics.geometric_mean(self.speedups) if self.outcome.status == "pass" and self.speedups else 0


def run_case(case: Case, job: Job) -> CaseCoroutine:
    if case.compiler.backend != "inductor" or case.compiler.ahead_of_time:
        return Outcome(status="skipped", detail="the settings that are searched are those of torch.compile's Inductor")
    return (yield from _Search(case, job).run())


class _Search:
    """Adds one change at a time to the best candidate so far. Then it measures the best again, beside the default."""

    def __init__(self, case: Case, job: Job) -> None:
        self._case, self._job, self._device = case, job, get_device(job.device)
        self._seconds_left = job.config.tune.budget
        self._default = self._best = _Trial(case.variant, case, "cache")  # the accuracy stage has checked it
        self._trials = [self._default]

    def run(self) -> _Steps[Outcome]:
        default = self._default
        yield from self._time(default, _SEARCH_PROCESSES)
        if default.outcome.status != "pass":
            return default.outcome
        seconds_per_process = (self._job.config.tune.budget - self._seconds_left) / _SEARCH_PROCESSES
        self._seconds_left -= (2 * _FINAL_PROCESSES + _SEARCH_PROCESSES) * seconds_per_process  # kept for the end
        profiled = yield from self._check(partial(profile.run_case, self._case, self._job), "cache")
        for move in moves_for(self._case, self._device, profiled.profile):
            yield from self._try(move)
        chosen = yield from self._confirm()
        candidates = [_as_candidate(each, each is chosen) for each in self._trials]
        return Outcome(status="pass", tuning=Tuning(candidates=candidates))

    def _try(self, move: Move) -> _Steps[None]:
        best, variant = self._best, move.apply_to(self._best.case.compiler)
        variant = variant if DEVICES[self._job.device].has_cuda_graphs else variant.without_implied_cuda_graphs()
        is_impossible = variant.skip_reason(self._case.mode, self._job.device) or self._device.skip_reason(variant)
        if is_impossible or variant == best.case.compiler:
            return
        name = move.name if best is self._default else f"{best.name}, {move.name}"
        trial = _Trial(name, self._case.model_copy(update={"compiler": variant}), f"tune-{len(self._trials)}")
        self._trials.append(trial)
        (folder := case_folder(self._case.id, self._job) / trial.cache).mkdir(parents=True, exist_ok=True)
        trial.outcome = yield from self._check(partial(check_candidate, trial.case, self._job, folder), trial.cache)
        trial.compilation = trial.outcome.compilation
        yield from self._time(trial, 2)
        if trial.speedup > _CLEARLY_SLOWER * best.speedup:
            yield from self._time(trial, _SEARCH_PROCESSES - 2)
        if trial.speedup > _LEAST_GAIN * best.speedup:
            self._best = trial

    def _confirm(self) -> _Steps[_Trial]:
        """The best of several noisy measurements is likely to be a lucky one, so only new ones decide."""
        default, best = self._default, self._best
        if best is default:
            return default
        for trial in (default, best):
            trial.speedups, trial.eager_ms, trial.is_measured_again = [], [], True
        for trial in (default, best, best, default) * (_FINAL_PROCESSES // 2):
            yield from self._time(trial, 1)
        if not (default.speedup and best.speedup):
            return default
        logs = [[math.log(each) for each in trial.speedups] for trial in (default, best)]
        error = math.sqrt(sum(map(statistics.variance, logs)) / _FINAL_PROCESSES)
        is_faster = math.log(best.speedup / default.speedup) > t_975(2 * _FINAL_PROCESSES - 2) * error
        return best if is_faster else default

    def _check(self, function: "partial[Outcome]", cache: str) -> _Steps[Outcome]:
        """Run a process that the search can do without. It gets no more than what is left of the budget."""
        unfinished = Outcome(status="skipped", detail="the budget ran out")
        if (limit := min(self._seconds_left, self._case.timeout)) <= 0:
            return unfinished
        result = yield ProcessSpec(function, limit, cache)
        self._seconds_left -= result.charged_seconds
        return unfinished if result.outcome.status == "timeout" and limit < self._case.timeout else result.outcome

    def _time(self, trial: _Trial, processes: int) -> _Steps[None]:
        for _ in range(processes):
            if trial.outcome.status != "pass":
                return
            function = partial(time_candidate, self._case, trial.case, self._job)
            result = yield ProcessSpec(function, self._case.timeout, trial.cache)
            self._seconds_left -= result.charged_seconds
            if not result.outcome.performance:
                trial.outcome = result.outcome
                return
            [samples] = result.outcome.performance.processes
            pairs = zip(samples.eager_ms, samples.compiled_ms, strict=True)
            trial.speedups.append(statistics.median(eager / compiled for eager, compiled in pairs))
            trial.eager_ms.append(statistics.median(samples.eager_ms))


def _as_candidate(trial: _Trial, is_chosen: bool) -> Candidate:
    has_passed = trial.outcome.status == "pass"
    return Candidate(
        candidate=trial.name,
        status=trial.outcome.status,
        detail=trial.outcome.detail,
        code=as_python(trial.case.compiler),
        variant_table=as_toml(trial.case.compiler),
        cold_compile_s=trial.compilation and trial.compilation.seconds,
        speedups=trial.speedups if has_passed else [],
        eager_ms=trial.eager_ms if has_passed else [],
        is_measured_again=trial.is_measured_again,
        chosen=is_chosen,
    )
