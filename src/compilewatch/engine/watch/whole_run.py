"""Follow a program from step to step: time its steps and, as `RunOptions` asks, trace, profile or change it."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from compilewatch.contract.program_runs import Place, RunOptions
from compilewatch.engine.internals import autograd, wrapped_weights
from compilewatch.engine.watch.changes import Changer
from compilewatch.engine.watch.functions import WatchedFunction
from compilewatch.engine.watch.process_log import Counts
from compilewatch.engine.watch.reporter import Reporter
from compilewatch.engine.watch.steps import StepClock
from compilewatch.engine.watch.trace.tracer import Tracer


class WholeRun:
    """The watcher tells it of each call, compile and backward pass. `stop_program` ends a run that has done its job."""

    def __init__(self, reporter: Reporter, options: RunOptions, stop_program: Callable[[], None]) -> None:
        self._reporter, self._options, self._stop_program = reporter, options, stop_program
        self._tracer = Tracer(reporter, options) if options.is_traced else None
        self._profiler = None
        if options.profiled:  # this imports Inductor, which may be the one that is importing Dynamo in any other run
            from compilewatch.engine.watch.step_profiler import StepProfiler

            self._profiler = StepProfiler(reporter, options)
        self._changer = Changer(reporter, options.change) if options.change else None
        self.needs_backward_passes = bool(self._tracer or self._changer)
        self._clocks: dict[Place, tuple[object, StepClock]] = {}  # each with the instance that was called first
        self._busy_until: int | None = None  # in microseconds
        self._has_trained = False

    def start(self, patches: contextlib.ExitStack) -> None:
        if self._options.is_eager:
            patches.enter_context(wrapped_weights.ignoring_wrappers())
        if self._changer:
            patches.enter_context(self._changer.applied())
        if self._profiler:
            self._profiler.start(patches)

    def stop(self) -> None:
        if self._tracer:
            self._tracer.stop()

    def start_afresh(self) -> None:
        """Forget the parent's steps, in a forked process."""
        self._clocks, self._busy_until = {}, None
        if self._tracer:
            self._tracer.start_afresh()

    def call(
        self, function: WatchedFunction, instance: object, module: Any, make_call: Callable[[], Any], inputs: Any
    ) -> Any:
        """Make a call. `instance` tells apart the modules of one class, which count as one function."""
        if not autograd.is_in_backward_pass():  # activation checkpointing repeats an earlier call
            self._begin_step(function.place, instance, module)
        if self._changer and self._busy_until is None:
            self._note_busy()
        result = self._tracer.call(function, make_call, *inputs) if self._tracer else make_call()
        if self._changer:
            self._note_busy()
        return result

    def is_part_of_a_call(self, module: Any) -> bool:
        """Return whether the program itself would not have made this call, and so `max_calls` must not count it."""
        return self._changer is not None and module in self._changer.later_blocks

    def on_compiled(self) -> list[tuple[Place, int]]:
        """Return the step that each function has reached."""
        if self._profiler:
            self._profiler.on_compiled()
        return [(place, clock.steps) for place, (_, clock) in self._clocks.items()]

    @contextlib.contextmanager
    def around_backward_pass(self) -> Iterator[None]:
        with self._tracer.around_backward_pass() if self._tracer else contextlib.nullcontext():
            yield
        if self._changer and not self._has_trained:
            self._has_trained = True
            self._reporter.log.write("backward", None)
        if self._busy_until is not None:
            self._note_busy()

    def _begin_step(self, place: Place, instance: object, module: Any) -> None:
        if place not in self._clocks:
            self._clocks[place] = instance, StepClock(self._reporter, place)
        first, clock = self._clocks[place]
        if instance is first:
            clock.tick()
        if self._profiler:
            self._profiler.on_call()
            if instance is first and place == self._options.profiled and self._profiler.on_step(clock.steps, module):
                self._stop_program()

    def _note_busy(self) -> None:
        now = time.perf_counter_ns() // 1000
        self._reporter.log.count(None, Counts.BUSY_MICROSECONDS, now - (self._busy_until or now))
        self._busy_until = now
