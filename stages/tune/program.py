"""Search for the way to compile a program that takes the least time in all, compiling included."""

import statistics
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from compilewatch.contract.case import Case
from compilewatch.contract.devices import DEVICES
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome, Program
from compilewatch.contract.program_runs import ProgramChange, RunOptions
from compilewatch.contract.programs import ProgramSettings
from compilewatch.contract.tuning import NOT_COMPILED, SAVED_CACHE, Candidate, Tuning
from compilewatch.engine.watch.process_log import Event
from compilewatch.stages.isolation.protocol import CaseCoroutine, case_folder
from compilewatch.stages.shared.interim import report_interim
from compilewatch.stages.shared.programs import empty_cache, run_watched, watched_before
from compilewatch.stages.tune.edits import lines_for
from compilewatch.watching.outcome import read_events
from compilewatch.watching.times import busy_seconds, step_counts

Runs = Generator[Any, Any, None]
_LEAST_GAIN, _CLEAR_GAIN = 1.05, 1.5
_MOST_PAIRS = 3  # of runs, to measure the best candidate again beside the program as it is
_LEAST_SHARE = 0.1  # of the whole time, for compiling or running to be worth shortening
_PATIENCE = 1.5  # a candidate is stopped when it has taken this many times as long as the best


@dataclass
class _Contender:
    name: str
    options: RunOptions
    cache: str
    outcome: Outcome = field(default_factory=lambda: Outcome(status="skipped", detail="the budget ran out"))
    totals_s: list[float] = field(default_factory=list)
    is_measured_again: bool = False

    @property
    def total_s(self) -> float:
        return statistics.mean(self.totals_s) if self.outcome.status == "pass" else float("inf")

    @property
    def program(self) -> Program:
        assert self.outcome.program
        return self.outcome.program


def tune_program(case: Case, job: Job) -> CaseCoroutine:
    if (watched := watched_before(case, job)[0]).status != "pass":
        return Outcome(
            status="skipped", detail=f"watch ended with {watched.status}, and only a program that passes is tuned"
        )
    if ProgramSettings.of(case).max_seconds:
        return Outcome(status="skipped", detail="under max_seconds, no two runs do the same work. Use max_calls")
    return (yield from _ProgramTuner(case, job).run())


class _ProgramTuner:
    """Adds one change at a time to the best candidate so far. Every run is checked, and starts with an empty cache."""

    def __init__(self, case: Case, job: Job) -> None:
        self._case, self._job, self._deadline = case, job, time.monotonic() + job.config.tune.budget
        self._contenders: list[_Contender] = []
        self._sites: list[Event] = []  # where the user calls torch.compile
        self._trains, self._steps = False, 0
        self._default = self._best = self._add("as it is", ProgramChange())

    def run(self) -> CaseCoroutine:
        default = self._default
        yield from self._measure(default)
        if default.outcome.status != "pass":
            return Outcome(status="inconclusive", detail=f"it did not pass a second time: {default.outcome.detail}")
        for name, change in self._changes():
            best = self._best
            assert best.options.change
            new = self._add(name if best is default else f"{best.name}, {name}", best.options.change | change)
            # What is left must do for this run, and for measuring again.
            if time.monotonic() + 2 * _seconds(best) + _seconds(default) < self._deadline:
                yield from self._measure(new, max_seconds=_PATIENCE * _seconds(best) + 5)
            self._best = new if _LEAST_GAIN * new.total_s < best.total_s else best
        yield from self._confirm()
        yield from self._add_references()
        return Outcome(status="pass", tuning=Tuning(candidates=[*map(self._as_candidate, self._contenders)]))

    def _changes(self) -> Iterator[tuple[str, ProgramChange]]:
        """Yield what could shorten the best candidate so far: first its compiling, and then its steps."""
        sites, device = self._sites, DEVICES[self._job.device]
        given = [each["keywords"] for each in sites]
        if sites and not all(each.get("dynamic") for each in given) and self._best.program.recompiles:
            yield "dynamic", ProgramChange({"dynamic": True})
        # That makes every size dynamic, which can slow the steps down or fail to compile.
        if (
            any(each.get("dynamic") is False for each in given)
            and self._best is self._default
            and self._best.program.recompiles
        ):
            yield "dynamic once a size varies", ProgramChange({"dynamic": None})
        if any(each["blocks"] for each in sites) and self._compile_share() > _LEAST_SHARE:
            yield "block by block", ProgramChange(by_block=True)
        if self._best.program.breaks:
            names = ("capture_scalar_outputs", "capture_dynamic_output_shape_ops")
            yield (
                "capture values and shapes",
                ProgramChange(settings={f"torch._dynamo.config.{e}": True for e in names}),
            )
        if self._running_share() < _LEAST_SHARE or any(each.get("backend", "inductor") != "inductor" for each in given):
            return
        takes_mode = sites and not any("options" in each or "mode" in each for each in given)
        has_convolutions = any(each["has_convolutions"] for each in sites)
        if takes_mode and device.has_cuda_graphs:
            yield "reduce-overhead", ProgramChange({"mode": "reduce-overhead"})
        if not self._trains:
            yield "freezing", _inductor_setting("freezing")
        if has_convolutions:
            yield "channels-last", ProgramChange(channels_last=True)
            yield "no layout optimization", _inductor_setting("layout_optimization", value=False)
        yield "cpp-wrapper", _inductor_setting("cpp_wrapper")
        if device.gpu:
            yield "coordinate descent", _inductor_setting("coordinate_descent_tuning")
        yield "max-autotune", _inductor_setting("max_autotune")

    def _compile_share(self) -> float:
        return self._best.program.compile_s / self._best.total_s

    def _running_share(self) -> float:
        """Return the share of the steady steps. The rest of what is not compiling is mostly first calls."""
        return self._steps * (self._default.program.step_ms or 0) / 1000 / self._best.total_s

    def _confirm(self) -> Runs:
        """The best of several noisy runs is likely to be a lucky one, so only new ones decide."""
        default, best = self._default, self._best
        if best is default:
            return
        for each in (default, best):
            each.totals_s, each.is_measured_again = [], True
        for pair in range(_MOST_PAIRS):
            for each in (best, default)[:: -1 if pair % 2 else 1]:
                yield from self._measure(each)
                if each.outcome.status != "pass":
                    self._best = default
                    return
            if _CLEAR_GAIN * max(best.totals_s) < min(default.totals_s):
                return
            if max(best.totals_s) > min(default.totals_s) or time.monotonic() > self._deadline:
                break
        is_faster = len(best.totals_s) > 1 and max(best.totals_s) < min(default.totals_s)
        self._best = best if is_faster and _LEAST_GAIN * best.total_s < default.total_s else default

    def _add_references(self) -> Runs:
        """Measure a later start from a saved cache, and a run without the compiler. Neither is a way to compile."""
        best = self._best
        if best.outcome.status != "pass":
            return
        if self._compile_share() > _LEAST_SHARE:
            self._contenders.append(saved := _Contender(SAVED_CACHE, best.options, best.cache))
            yield from self._measure(saved, is_cold=False)
        options = replace(self._default.options, is_eager=True)
        self._contenders.append(eager := _Contender(NOT_COMPILED, options, "eager"))
        yield from self._measure(eager, max_seconds=max(self._deadline - time.monotonic(), _seconds(self._default)))

    def _add(self, name: str, change: ProgramChange) -> _Contender:
        options = RunOptions(is_seeded=True, change=change)
        self._contenders.append(_Contender(name, options, f"tune-{len(self._contenders)}"))
        return self._contenders[-1]

    def _measure(self, contender: _Contender, max_seconds: float | None = None, *, is_cold: bool = True) -> Runs:
        case, job, folder = self._case, self._job, case_folder(self._case.id, self._job) / "tune"
        report_interim(job, case, f"running it {'again, ' if contender.is_measured_again else ''}{contender.name}")
        if is_cold:
            empty_cache(case, job, contender.cache)
        outcome = yield from run_watched(case, job, folder, contender.options, contender.cache, max_seconds)
        events = read_events(folder)
        if contender is self._default:
            sites = {(each["file"], each["line"], each["column"]): each for each in events if each["kind"] == "site"}
            self._sites, self._trains = list(sites.values()), any(each["kind"] == "backward" for each in events)
            self._steps = max(step_counts(events).values(), default=0)
        contender.outcome = self._judged(contender, outcome)
        if outcome.program and outcome.program.is_complete:
            contender.totals_s.append(busy_seconds(events))

    def _judged(self, contender: _Contender, outcome: Outcome) -> Outcome:
        if not (program := outcome.program) or contender is self._default or contender.options.is_eager:
            return outcome
        if outcome.status in ("pass", "inconclusive") and not program.is_complete:
            return outcome.model_copy(
                update={"status": "timeout", "detail": "it was stopped, being slower than the best"}
            )
        if outcome.status == "eager_error":  # the program passes as it is, so the change has caused this
            return outcome.model_copy(update={"status": "error"})
        return outcome

    def _as_candidate(self, contender: _Contender) -> Candidate:
        outcome, change = contender.outcome, contender.options.change or ProgramChange()
        is_cold = outcome.program and contender.name != SAVED_CACHE and not contender.options.is_eager
        return Candidate(
            candidate=contender.name,
            status=outcome.status,
            detail=outcome.detail,
            code=lines_for(contender.name, change, self._sites),
            variant_table="",
            cold_compile_s=contender.program.compile_s if is_cold else None,
            totals_s=contender.totals_s if outcome.status == "pass" or contender.options.is_eager else [],
            is_measured_again=contender.is_measured_again,
            chosen=contender is self._best,
        )


def _seconds(contender: _Contender) -> float:
    return contender.program.seconds or 0


def _inductor_setting(name: str, *, value: bool = True) -> ProgramChange:
    return ProgramChange(settings={f"torch._inductor.config.{name}": value})
