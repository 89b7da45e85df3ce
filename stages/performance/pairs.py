"""Time two callables against each other in one process."""

import gc
import math
import time
from collections.abc import Callable

import torch

from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Samples
from compilewatch.stages.internals import dynamo
from compilewatch.stages.isolation import limits, turns
from compilewatch.stages.performance import conditions

Timed = Callable[[], object]

_SHORTEST_SAMPLE_MS = 5  # shorter calls are batched
_MOST_CALLS_A_SAMPLE = 2000
_MOST_PAIRS = 200
_WARM_UP_MS = 30
_SLOW_MS = 200


def time_pairs(eager: Timed, compiled: Timed, job: Job, seconds: float = 0.25, *, settled: bool = False) -> Samples:
    """`compiled` must have compiled already. Takes about `seconds`, or as long as its share of the pairs needs.

    `settled` says that a second call compiles nothing more, so that a slow `compiled` needs no warming up.
    """
    timing, cpus = job.config.timing, limits.timing_cpus(job)
    fewest = math.ceil(timing.min_pairs / timing.min_processes)
    eager_ms: list[float] = []
    compiled_ms: list[float] = []
    conditions.pin(cpus)
    gc.collect()
    with turns.alone():
        is_warm = settled and job.device == "cpu" and sample_ms(eager, 1, "cpu") > _SLOW_MS
        calls = 1 if is_warm else _calls_per_sample(eager, compiled, job.device)
        frames, deadline = dynamo.counts()["frames"], time.perf_counter() + seconds
        gc.disable()
        try:
            with conditions.watching(cpus, job.device) as seen:
                while len(eager_ms) < fewest or (time.perf_counter() < deadline and len(eager_ms) < _MOST_PAIRS):
                    # A B B A, so that neither drift nor what ran just before favours a side.
                    eager_ms.append(sample_ms(eager, calls, job.device))
                    compiled_ms.append(sample_ms(compiled, calls, job.device))
                    compiled_ms.append(sample_ms(compiled, calls, job.device))
                    eager_ms.append(sample_ms(eager, calls, job.device))
                    gc.collect(0)
        finally:
            gc.enable()
    recompiles = dynamo.counts()["frames"] - frames
    return Samples(eager_ms=eager_ms, compiled_ms=compiled_ms, calls_per_sample=calls, recompiles=recompiles, **seen)


def sample_ms(function: Timed, calls: int, device: str) -> float:
    if device == "cuda":
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        torch.cuda.synchronize()
        start.record()
        for _ in range(calls):
            function()
        end.record()
        torch.cuda.synchronize()
        return max(float(start.elapsed_time(end)), 1e-6) / calls
    began = time.perf_counter_ns()
    for _ in range(calls):
        function()
    return (time.perf_counter_ns() - began) / 1e6 / calls


def _calls_per_sample(eager: Timed, compiled: Timed, device: str) -> int:
    """The same for both sides, so that their work and their state stay equal. Finding it warms them up."""
    rounds, spent, fastest = 0, 0.0, [math.inf, math.inf]
    while spent < _WARM_UP_MS or (rounds < 3 and min(fastest) < _WARM_UP_MS):
        times = [sample_ms(function, 1, device) for function in (eager, compiled)]
        rounds, spent, fastest = rounds + 1, spent + sum(times), list(map(min, fastest, times))
    # One side may be far slower, and then sets the limit.
    wanted = min(_SHORTEST_SAMPLE_MS / min(fastest), 10 * _SHORTEST_SAMPLE_MS / max(fastest), _MOST_CALLS_A_SAMPLE)
    return math.ceil(wanted)
