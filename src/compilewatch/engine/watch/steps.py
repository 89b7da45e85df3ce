"""Time a program's steps. A step lasts from one call of a compiled function to the next."""

import time

from compilewatch.contract.program_runs import Place
from compilewatch.engine.watch.process_log import Counts
from compilewatch.engine.watch.reporter import Reporter

_FIRST_STEPS = 2  # these fill caches, and create the optimizer's state
_BATCHES_PER_DOUBLING = 8


class StepClock:
    """Logs the steps in which nothing was compiled or checked.

    It does so in batches that grow with the run. A batch's mean is right even if the steps differ, as they do when
    gradients are accumulated, and even if a GPU is still at work when a step ends.
    """

    def __init__(self, reporter: Reporter, place: Place) -> None:
        self._reporter, self._place = reporter, place
        self.steps = self._in_batch = self._disturbances = 0
        self._last_tick = self._batch_seconds = 0.0

    def tick(self) -> None:
        """Call this as each call begins."""
        now, budget = time.perf_counter(), self._reporter.budget
        if self.steps > _FIRST_STEPS and budget.disturbances == self._disturbances:
            self._in_batch, self._batch_seconds = self._in_batch + 1, self._batch_seconds + now - self._last_tick
            if self._in_batch > self.steps // _BATCHES_PER_DOUBLING:
                batch = {"count": self._in_batch, "seconds": self._batch_seconds, "last": self.steps}
                self._reporter.log.write("steps", self._place, **batch)
                self._in_batch, self._batch_seconds, now = 0, 0, time.perf_counter()
        self._reporter.log.count(self._place, Counts.STEPS)
        self.steps, self._last_tick, self._disturbances = self.steps + 1, now, budget.disturbances
