"""Time an eager and a compiled function against each other, in one process."""

import gc
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from compilewatch.engine.devices import Device
from compilewatch.engine.internals import dynamo, inductor
from compilewatch.engine.measuring.timing.conditions import LoadMonitor, pin_threads
from compilewatch.engine.process import device_lock
from compilewatch.engine.tensors import Function

_MIN_SAMPLE_MS = 5  # shorter calls are timed in batches
_MAX_SAMPLE_MS = 50  # limits a batch if one function is far slower than the other
_MAX_CALLS_PER_SAMPLE = 2000
_MAX_PAIRS = 200
_WARM_UP_MS = 30
_SLOW_CALL_MS = 200  # a call this slow gains nothing from a warm-up
_TIME_SLICE_SECONDS = 0.03
_REWARM_MS = 20  # with 10, the first sample of a slice was still 9% slower than the others
# A round of `compare --precision` takes long to start, and only its compiled time has to be precise.
_UNPAIRED_SECONDS = 2.5
# Its slices end after a number of samples, so that the base's nth sample and the head's are taken close together.
_UNPAIRED_SLICE_SAMPLES = 8
_MAX_UNPAIRED_SLICE_SECONDS = 0.15
Timer = Callable[[Function, int], float]  # see `Device.timer`


@dataclass(frozen=True)
class TimingPlan:
    device: Device
    cpus: list[int]  # to pin the threads to
    min_pairs: int
    seconds: float = 0.25
    is_round: bool = False  # of a comparison
    is_precise_round: bool = False


def time_pairs(
    eager: Function, compiled: Function, plan: TimingPlan, *, fully_compiled: bool = False, timer: Timer | None = None
) -> dict[str, Any]:
    """Time the two functions alternately, and return the fields of `Samples`.

    `compiled` must have been called once. `fully_compiled` promises that a second call compiles nothing more.

    In a round of a comparison, the base's and the head's processes take the device in alternating time slices, so that
    both see the same state of the machine.
    """
    device, cpus = plan.device, plan.cpus
    timer = timer or device.timer
    inductor.stop_compile_workers()
    pin_threads(cpus)
    gc.collect()
    with device_lock.exclusive():
        is_warm = fully_compiled and not device.is_accelerator and timer(eager, 1) > _SLOW_CALL_MS
        calls = 1 if is_warm else _warm_up_and_choose_calls(eager, compiled, timer)
        inductor.stop_compile_workers()  # the warm-up may have compiled more
        frames_before, monitor = dynamo.counts()["frames"], LoadMonitor(cpus, device)
        sampler = _Sampler(plan, timer, calls, monitor)
        gc.disable()
        try:
            eager_ms, compiled_ms = sampler.pairs(eager, compiled)
            unpaired_ms = sampler.unpaired(compiled) if plan.is_precise_round else []
        finally:
            gc.enable()
        load = monitor.conditions()
    recompiles = dynamo.counts()["frames"] - frames_before
    times = {"eager_ms": eager_ms, "compiled_ms": compiled_ms, "unpaired_ms": unpaired_ms}
    return {**times, "calls_per_sample": calls, "recompiles": recompiles, **load}


class _Sampler:
    """Collects samples of `calls` calls each, while `monitor` adds up the time and watches the machine."""

    def __init__(self, plan: TimingPlan, timer: Timer, calls: int, monitor: LoadMonitor) -> None:
        self._plan, self._timer, self._calls, self._monitor = plan, timer, calls, monitor
        self._latest_ms = 0.0

    def pairs(self, eager: Function, compiled: Function) -> tuple[list[float], list[float]]:
        eager_ms: list[float] = []
        compiled_ms: list[float] = []

        def needs_more(spent: float) -> bool:
            return len(eager_ms) < self._plan.min_pairs or (spent < self._plan.seconds and len(eager_ms) < _MAX_PAIRS)

        for _ in self._repeat(needs_more, (eager, compiled), _TIME_SLICE_SECONDS):
            # In the order A B B A, so that neither drift nor the preceding call favours one of them.
            eager_ms.append(self._sample(eager))
            compiled_ms.append(self._sample(compiled))
            compiled_ms.append(self._sample(compiled))
            eager_ms.append(self._sample(eager))
            gc.collect(0)
        return eager_ms, compiled_ms

    def unpaired(self, compiled: Function) -> list[float]:
        def needs_more(spent: float) -> bool:
            return spent < _UNPAIRED_SECONDS

        samples = []
        for _ in self._repeat(needs_more, (compiled,), _MAX_UNPAIRED_SLICE_SECONDS, _UNPAIRED_SLICE_SAMPLES):
            samples.append(self._sample(compiled))
            gc.collect(0)
        return samples

    def _sample(self, function: Function) -> float:
        self._latest_ms = self._timer(function, self._calls)
        return self._latest_ms

    def _repeat(
        self,
        needs_more: Callable[[float], bool],
        to_warm: tuple[Function, ...],
        slice_seconds: float,
        slice_repeats: float = math.inf,
    ) -> Iterator[None]:
        """Yield as long as `needs_more(seconds so far)`.

        In a round, let the other side run after `slice_seconds` or `slice_repeats`, whichever comes first.
        """
        is_round, before = self._plan.is_round, self._monitor.seconds
        while needs_more(earlier := self._monitor.seconds - before):
            if is_round:
                device_lock.requeue_exclusive()
                self._rewarm(to_warm)
            with self._monitor.monitoring():
                start, repeats = time.perf_counter(), 0
                while needs_more(earlier + (spent := time.perf_counter() - start)):
                    if is_round and (spent >= slice_seconds or repeats >= slice_repeats):
                        break
                    yield
                    repeats += 1

    def _rewarm(self, functions: tuple[Function, ...]) -> None:
        """Run untimed for a moment. After the other side's slice, its threads still spin and its data is cached."""
        spent_ms = 0.0
        while spent_ms < _REWARM_MS and self._latest_ms < _SLOW_CALL_MS:
            spent_ms += sum(self._timer(function, 1) for function in functions)


def _warm_up_and_choose_calls(eager: Function, compiled: Function, timer: Timer) -> int:
    """Return the number of calls per sample. It is the same for both functions, so that their state stays equal."""
    repeats, spent_ms, fastest = 0, 0.0, [math.inf, math.inf]
    while spent_ms < _WARM_UP_MS or (repeats < 3 and min(fastest) < _WARM_UP_MS):
        times = [timer(function, 1) for function in (eager, compiled)]
        repeats, spent_ms, fastest = repeats + 1, spent_ms + sum(times), list(map(min, fastest, times))
    return math.ceil(min(_MIN_SAMPLE_MS / min(fastest), _MAX_SAMPLE_MS / max(fastest), _MAX_CALLS_PER_SAMPLE))
