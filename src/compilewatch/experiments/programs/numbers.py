"""Decide whether a program computes the same on two sides, running it no more often than that needs."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from compilewatch.contract.experiments import Divergence, Numbers
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.program_runs import RunOptions
from compilewatch.engine.watch.trace.trace_file import Kind
from compilewatch.experiments.programs.drift import SMALL, Drift, Gaps, Parting
from compilewatch.experiments.programs.gaps import (
    ALL_GRADIENTS,
    PRESENCE,
    Gap,
    Position,
    TensorSeries,
    Trace,
    gaps_between,
)
from compilewatch.experiments.programs.wording import Describer, moment_of
from compilewatch.watching.outcome import read_end

Side = Literal["base", "head"]
TRACED = RunOptions(is_seeded=True, is_traced=True)
_EAGER = replace(TRACED, checks=False, is_eager=True)
_WITH_EAGERS_DRAWS = replace(TRACED, checks=False, eager_random=True)
_NOISY_RUNS = 2
_LEAP = 1000  # drift does not grow by this factor in one step
_LONGEST_PAUSE = 20  # seconds
_OUTLETS = (Kind.READ, Kind.CHECKPOINT)
_SEED_IT = "Seed every generator that it uses, and keep the clock and the files of earlier runs out of its numbers"


@dataclass(frozen=True)
class TracedRun:
    outcome: Outcome
    trace: Trace

    @property
    def exit_code(self) -> int | None:
        program = self.outcome.program
        return None if program is None else 0 if self.trace.was_stopped else program.exit_code

    @classmethod
    def read(cls, outcome: Outcome, folder: Path) -> Self:
        end = read_end(folder)
        return cls(outcome, Trace.read(folder, was_stopped=bool(end and end.limit_reached)))


class UndecidedError(Exception):
    """The runs neither agree nor show a fault. The message says why."""


class NumbersComparison:
    """`run(side, options, purpose)` runs the program once more. `base` and `head` are its first runs."""

    def __init__(
        self,
        case_id: str,
        base: TracedRun,
        head: TracedRun,
        run: Callable[[Side, RunOptions, str], TracedRun],
        *,
        is_against_eager: bool,
    ) -> None:
        self._case_id, self._base, self._head, self._run = case_id, base, head, run
        self._checked = head  # its calls were checked against eager one by one, too
        self._is_against_eager = is_against_eager
        sides = ("in eager", "when compiled") if self._is_against_eager else ("in the base", "in the head")
        self._words = Describer(base.trace, sides)

    def result(self) -> Numbers:
        try:
            found, detail = self._compare()
        except UndecidedError as undecided:
            found, detail = None, str(undecided)
        wrong_calls = self._wrong_calls() if self._is_against_eager else []
        if wrong_calls and (not found or (wrong_calls[0].step or 0) < (found[0].step or 0)):
            found, detail = wrong_calls, None
        return Numbers(case_id=self._case_id, is_decided=found is not None, detail=detail, divergences=found or [])

    def _compare(self) -> tuple[list[Divergence], str | None]:
        gaps, drift = self._gaps(), Drift([])
        if drift.first_partings(gaps) and (self._base.trace.draws or self._head.trace.draws):
            purpose = "with eager's random numbers"
            self._head = self._run("head", _WITH_EAGERS_DRAWS, purpose)
            self._base = self._base if self._is_against_eager else self._run("base", _WITH_EAGERS_DRAWS, purpose)
            gaps = self._gaps()
        if drift.first_partings(gaps) or self._base.exit_code != self._head.exit_code:
            drift, is_coarse, varying = self._learn_drift()
            gaps = {series: own for series, own in gaps.items() if series not in varying}
            if partings := drift.first_partings(gaps):
                self._require_no_other_cause(partings[0], gaps, drift, is_coarse)
                return [
                    self._divergence(each) for each in sorted(partings, key=lambda each: each.series.rank or 0)
                ], None
            if self._base.exit_code != self._head.exit_code:
                return [self._other_ending()], None
            self._require_gradual_drift(gaps, drift)
            for series, gap in varying.items():
                raise self._not_repeating(series, gap)
        if self._head.exit_code:
            raise UndecidedError(f"it exits with status {self._head.exit_code} on both sides")
        return [], self._extent(gaps, drift)

    def _gaps(self) -> Gaps:
        _require_whole(self._base, "the base")
        _require_whole(self._head, "the head")
        program = self._checked.outcome.program
        if program and program.compiled_calls == program.eager_fallbacks and not self._checked.outcome.failure:
            raise UndecidedError(f"it ran no compiled code: {self._checked.outcome.detail}")
        if not self._base.trace.streams:
            ending = f"exited with status {self._base.exit_code} before it" if self._base.exit_code else "never"
            raise UndecidedError(f"in the base, it {ending} called a function of torch.compile")
        return gaps_between(self._base.trace, self._head.trace)

    def _learn_drift(self) -> tuple[Drift, bool, dict[TensorSeries, Gap]]:
        """Also return whether the program computes in few bits, and the values it reads that vary by themselves."""
        eager = self._base if self._is_against_eager else self._run_eager(_EAGER, "in eager")
        # Compiling holds a program up, so a program that follows the clock must show that here too.
        pause = min(self._checked.outcome.program.compile_s if self._checked.outcome.program else 0, _LONGEST_PAUSE)
        again = self._run_eager(replace(_EAGER, pause=pause), "in eager, to see whether it repeats itself")
        noises = [gaps_between(eager.trace, again.trace)]
        varying = self._require_repeating(noises[0])
        if again.exit_code != eager.exit_code:
            raise UndecidedError(f"it does not repeat itself: its exit status varies. {_SEED_IT}")
        is_coarse = False
        for seed in range(_NOISY_RUNS):
            noisy = self._run_eager(replace(_EAGER, noise=seed), "in eager with rounding noise, to learn its drift")
            if noisy.exit_code != eager.exit_code:
                raise UndecidedError("its numbers differ, but it ends otherwise when rounding noise is added, too")
            noises.append(gaps_between(eager.trace, noisy.trace))
            is_coarse |= noisy.trace.is_coarse
        return Drift(noises), is_coarse, varying

    def _run_eager(self, options: RunOptions, purpose: str) -> TracedRun:
        _require_whole(run := self._run("base", options, purpose), "an eager run")
        return run

    def _require_repeating(self, gaps: Gaps) -> dict[TensorSeries, Gap]:
        """Return the values that vary only as they are read or saved, such as a time. Nothing else may vary."""
        moved = sorted(_gaps_where(gaps, lambda gap: gap.distance > 0), key=lambda each: each[1].position)
        inside = [(series, gap) for series, gap in moved if series.kind not in _OUTLETS]
        if inside and inside[0][1].distance <= inside[0][1].rounding:
            return {}  # it starts in the last bits, as with a GPU's atomic additions, and so is more noise
        if inside:
            raise self._not_repeating(*inside[0])
        return dict(_gaps_where(gaps, lambda gap: gap.distance > gap.rounding))

    def _not_repeating(self, series: TensorSeries, gap: Gap) -> UndecidedError:
        where = self._words.where(series, gap)
        return UndecidedError(f"it does not repeat itself: {where} varies between two eager runs. {_SEED_IT}")

    def _require_no_other_cause(self, parting: Parting, gaps: Gaps, drift: Drift, is_coarse: bool) -> None:
        """Raise if something other than a fault could have caused this parting."""
        series, gap, where = parting.series, parting.gap, self._words.where(parting.series, parting.gap)
        if self._has_other_draws(parting, gaps):
            raise UndecidedError(f"{where} differs, but the two sides have drawn other random numbers by then")
        is_ordered = all(each.is_ordered for run in (self._base, self._head) for each in run.trace.streams.values())
        if not is_ordered and (
            not series.path.startswith("output") or any(each.is_sample for each in self._head.trace.moments)
        ):
            raise UndecidedError(f"{where} differs, but its threads or processes may have divided the work otherwise")
        is_programs_own = series.kind in (Kind.INPUTS, *_OUTLETS) and not drift.has_moved(series, gap.position)
        is_firm = gap.distance == float("inf") and not gap.is_discrete
        has_failed = series.path == PRESENCE and self._base.exit_code != self._head.exit_code
        if is_coarse and (gap.is_discrete or is_programs_own) and not (is_firm or has_failed):
            raise UndecidedError(f"{where} differs, but in so few bits, rounding can tip a tie or cause an overflow")

    def _require_gradual_drift(self, gaps: Gaps, drift: Drift) -> None:
        """Raise if an output leaps away where noise would hide anything. A tie can do that, but so can a fault."""
        large = sorted(_gaps_where(gaps, lambda gap: gap.distance > SMALL), key=lambda each: each[1].position)
        for series, gap in large[:1]:
            before = max((each.distance for each in gaps[series] if each.position < gap.position), default=SMALL)
            if series.kind is Kind.OUTPUTS and gap.distance > _LEAP * before and not drift.can_judge(series, gap):
                where = self._words.where(series, gap)
                raise UndecidedError(f"{where} differs all at once, but by then rounding noise changes it as much")

    def _has_other_draws(self, parting: Parting, gaps: Gaps) -> bool:
        calls = [
            (gap.position, *gap.moments)
            for series, own in gaps.items()
            if series.rank == parting.series.rank and series.kind is Kind.OUTPUTS
            for gap in own
            if gap.position <= parting.gap.position
        ]
        drawing = [(position, a, b) for position, a, b in calls if a and b and (a.random_state or b.random_state)]
        if any(a.random_state != b.random_state and not (a.error or b.error) for _, a, b in drawing):
            return True
        # The same draws go to other elements if the compiler has chosen another layout.
        first = min((position for position, _, _ in drawing if position.name == parting.series.name), default=None)
        return first == parting.gap.position and parting.series.path.startswith("output")

    def _divergence(self, parting: Parting) -> Divergence:
        moment, words = moment_of(parting.gap), self._words
        place = {"rank": parting.series.rank, "step": words.step(moment), "file": moment.file, "line": moment.line}
        return Divergence(**place, tensor=words.subject(parting.series), detail=words.detail(parting))

    def _other_ending(self) -> Divergence:
        *_, last = *self._base.trace.moments, *self._head.trace.moments
        detail = f"after this, the exit status is {self._head.exit_code}, and not {self._base.exit_code}"
        return Divergence(rank=last.rank, step=self._words.step(last), file=last.file, line=last.line, detail=detail)

    def _wrong_calls(self) -> list[Divergence]:
        """Return the first call that the watcher found wrong. It also sees Python's state, which the trace does not."""
        program, calls = self._checked.outcome.program, {}
        for moment in self._checked.trace.moments:
            if moment.kind is Kind.INPUTS:
                calls[moment.rank, moment.name, moment.call] = moment
        found: dict[int | None, Divergence] = {}
        for each in sorted(program.findings if program else [], key=lambda each: each.call or 0):
            if each.kind in ("mismatch", "error"):
                call = calls.get((each.rank, each.function or "", each.call or 0))
                where = f"call {each.call} of {each.function}" if each.call else each.function
                step, detail = call and self._words.step(call), f"{where}: {each.detail}"
                found.setdefault(
                    each.rank, Divergence(rank=each.rank, step=step, file=each.file, line=each.line, detail=detail)
                )
        return [each for each in found.values() if each.step == next(iter(found.values())).step]

    def _extent(self, gaps: Gaps, drift: Drift) -> str:
        """Say how much was compared. Raise if that is nothing for one of the functions."""
        votes: dict[tuple[int | None, Position], list[bool]] = defaultdict(list)
        moments = {}
        for series, own in gaps.items():
            for gap in own if series.kind in (Kind.OUTPUTS, Kind.GRADIENTS) and series.path != ALL_GRADIENTS else ():
                votes[series.rank, gap.position].append(drift.can_judge(series, gap))
                moments[series.rank, gap.position] = moment_of(gap)
        judged = [moments[key] for key, each in votes.items() if 2 * sum(each) >= len(each)]
        if blind := {each.name for each in moments.values()} - {each.name for each in judged}:
            raise UndecidedError(f"rounding noise alone changes the results of {min(blind)} too much to compare them")
        if not judged and not any(series.kind in _OUTLETS for series in gaps):
            raise UndecidedError("no number from a compiled function reached the program")
        last, end = (max(map(self._words.step, each), default=1) for each in (judged, moments.values()))
        # What follows the last step of an optimizer, such as an evaluation, is no further step.
        steps = max((each.step for each in moments.values() if each.kind is Kind.GRADIENTS), default=end)
        last, end = min(last, steps), min(end, steps)
        if last < end:
            return f"its numbers agree up to step {last} of {end}. After that, rounding alone changes them too much"
        return f"its numbers agree in all {end} steps" if end > 1 else "its numbers agree"


def _gaps_where(gaps: Gaps, is_wanted: Callable[[Gap], bool]) -> Iterator[tuple[TensorSeries, Gap]]:
    """Yield each series' first gap that is wanted."""
    for series, own in gaps.items():
        if gap := next(filter(is_wanted, own), None):
            yield series, gap


def _require_whole(run: TracedRun, name: str) -> None:
    program = run.outcome.program
    if program is None or program.exit_code is None or program.was_interrupted:
        raise UndecidedError(f"{name} did not run to its end: {run.outcome.detail}")
    if faults := [each for each in program.findings if each.kind == "own_fault"]:
        raise UndecidedError(f"compilewatch itself failed in {name}: {faults[0].detail.strip().splitlines()[-1]}")
