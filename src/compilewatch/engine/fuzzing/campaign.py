"""Generate and check programs until a deadline, and keep one fault for each cause."""

import contextlib
import itertools
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.fuzzing.faults import (
    FAULTS,
    Fault,
    check_alone,
    check_once,
    reduced_fault,
    script_output,
    with_culprit,
)
from compilewatch.engine.fuzzing.generator import Style, generate
from compilewatch.engine.fuzzing.program import GeneratedProgram
from compilewatch.engine.fuzzing.running import check_together
from compilewatch.engine.fuzzing.traits import traits_of
from compilewatch.engine.internals import dynamo
from compilewatch.engine.internals.inductor import compile_in_this_thread
from compilewatch.engine.internals.kernel_order import fewer_cpp_files
from compilewatch.engine.process import threads
from compilewatch.engine.search.trials import BudgetSpent, Search, Trials, run_here
from compilewatch.engine.subjects.model import Model

# Each style, how many of its programs go into one compile, and how often it is drawn.
_BATCHES = [(Style(), 48, 12), (Style(trains=True), 24, 6), (Style(changes=True), 8, 3), (Style(True, True), 4, 1)]
_SCREEN = "aot_eager"
_TRIAL_SECONDS = 120
_OVERTIME_SECONDS = 30  # for the failures of the last batch


@dataclass
class Campaign:
    """Any number of `hunt`s can run at once. They share this state, since searches run in the parent process."""

    model: Model  # it gives the device and the variant
    seed: int
    deadline: float  # by `time.monotonic`
    known: list[Fault]
    on_fault: Callable[[Fault], None]
    programs: int = 0  # that were checked with the variant's own backend
    failures: int = 0
    unconfirmed: int = 0  # failures that did not show again in a fresh process, or before the time ran out
    found: list[Fault] = field(default_factory=list)  # not the known ones
    problem: str | None = None  # the last reason why a batch proved nothing

    def __post_init__(self) -> None:
        self._avoided = {traits_of(each.program) for each in self.known}
        self._batch_numbers = itertools.count()

    def hunt(self, folder: Path) -> Search[None]:
        trials = Trials(folder, self.deadline - time.monotonic() + _OVERTIME_SECONDS, _TRIAL_SECONDS)
        with contextlib.suppress(BudgetSpent):
            for number in self._batch_numbers:
                yield from self._check_batch(f"{self.seed}/{number}", trials)
                if time.monotonic() > self.deadline:
                    return

    def _check_batch(self, seed: str, trials: Trials) -> Search[None]:
        [(style, size, _)] = random.Random(seed).choices(_BATCHES, [weight for *_, weight in _BATCHES])
        screen = partial(_generate_and_screen, seed, style, size, self._avoided, self.model, trials.new_folder())
        if isinstance(screened := (yield from trials.run(None, screen)), Verdict):
            self.problem = screened.detail
            return
        failed, batch = screened
        if batch:
            failed += yield from self._failures_among(batch, trials)
        self.failures += len(failed)
        self.unconfirmed += len(failed)
        for program, verdict in failed:
            if self._is_known(program, verdict) or (yield from self._look_into(program, verdict, trials)):
                self.unconfirmed -= 1

    def _failures_among(
        self, programs: list[GeneratedProgram], trials: Trials
    ) -> Search[list[tuple[GeneratedProgram, Verdict]]]:
        """Check the programs in one compile. If that raises or crashes, check each half."""
        verdicts = yield from trials.run(None, partial(_verdicts_on, programs, self.model, trials.new_folder()))
        if isinstance(verdicts, Verdict):
            if half := len(programs) // 2:
                first = yield from self._failures_among(programs[:half], trials)
                return first + (yield from self._failures_among(programs[half:], trials))
            verdicts = [verdicts]
        self.programs += sum(each.status in ("pass", *FAULTS) for each in verdicts)
        self.problem = next((each.detail for each in verdicts if each.status == "inconclusive"), self.problem)
        return [(program, each) for program, each in zip(programs, verdicts, strict=True) if each.status in FAULTS]

    def _is_known(self, program: GeneratedProgram, verdict: Verdict) -> bool:
        """Return whether a failure can be told from a known fault without reducing it."""
        traits = traits_of(program)
        is_known_error = any(verdict.raised_by == each.raised_by != () for each in (*self.known, *self.found))
        return is_known_error or any(each <= traits for each in self._avoided)

    def _look_into(self, program: GeneratedProgram, seen: Verdict, trials: Trials) -> Search[bool]:
        """Return whether the failure has led to a fault, new or known."""
        quickly = partial(_reduce_here, program, seen, self.model, trials.new_folder())
        if isinstance(fault := (yield from trials.run(None, quickly)), Verdict):  # then each try needs its own process
            fault = yield from reduced_fault(program, seen, self.model, trials)
        if fault is None:
            return False
        self._avoided.add(traits_of(fault.program))
        if fault.layer not in ("inductor", "decompositions") and self._has_fault_like(fault):
            return True
        verdict = yield from check_once(fault.program, self.model, trials)
        if verdict.status not in FAULTS:
            return False
        fault = yield from with_culprit(fault, verdict, self.model, trials)
        if self._has_fault_like(fault):
            return True
        output = yield from script_output(fault.program, self.model, verdict, trials.new_folder() / "script.py", trials)
        if output is not None and not self._has_fault_like(fault):  # another hunt may have found it meanwhile
            self.found.append(fault)
            self.on_fault(fault)
        return output is not None

    def _has_fault_like(self, fault: Fault) -> bool:
        others = [*self.known, *self.found]
        return any(fault.is_like(each if fault.culprit else replace(each, culprit=())) for each in others)


def _generate_and_screen(
    seed: str, style: Style, size: int, avoided: set[frozenset[str]], model: Model, folder: Path
) -> tuple[list[tuple[GeneratedProgram, Verdict]], list[GeneratedProgram]]:
    """Return the programs that fail even without Inductor, and a batch of the others.

    One with a graph break is only screened, since it would have every program of its batch compiled alone.
    """
    _use_one_core()
    failed, batch = [], []
    for number in range(size):
        program, breaks_before = generate(f"{seed}/{number}", style, avoided), dynamo.graph_break_count()
        verdict = check_alone(program, model, folder, _SCREEN)
        if verdict.status in FAULTS:
            failed.append((program, verdict))
        elif verdict.passed and dynamo.graph_break_count() == breaks_before:
            batch.append(program)
    return failed, batch


def _verdicts_on(programs: list[GeneratedProgram], model: Model, folder: Path) -> list[Verdict]:
    _use_one_core()
    if len(programs) == 1:
        return [check_alone(programs[0], model, folder)]
    with fewer_cpp_files():
        return check_together(programs, model, model.compiler(folder))


def _reduce_here(program: GeneratedProgram, seen: Verdict, model: Model, folder: Path) -> Fault | None:
    _use_one_core()
    return run_here(reduced_fault(program, seen, model, Trials(folder, _TRIAL_SECONDS, _TRIAL_SECONDS)))


def _use_one_core() -> None:
    """Each core has a hunt of its own."""
    threads.configure(1, 1)
    compile_in_this_thread()
