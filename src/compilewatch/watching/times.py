"""Sum up the times that the processes of a watched program logged."""

import itertools
import statistics
from collections import Counter

from compilewatch.contract.measurements import CompiledFunction
from compilewatch.contract.program_runs import Place
from compilewatch.engine.watch.process_log import Counts, Event

_LEAST_PAIRS = _LEAST_STEPS = 3
# Times that add up to less are too noisy for a history, if checks have run in between and emptied the caches.
_LEAST_SECONDS = 0.5


def call_times(pairs: list[Event]) -> dict[str, float]:
    """Return a function's `eager_ms`, `compiled_ms` and `speedup`, if enough of its calls were timed both ways."""
    if len(pairs) < _LEAST_PAIRS:
        return {}
    speedup = statistics.median(each["eager_ms"] / each["compiled_ms"] for each in pairs)
    compiled_ms = statistics.median(each["compiled_ms"] for each in pairs)
    return {"eager_ms": speedup * compiled_ms, "compiled_ms": compiled_ms, "speedup": speedup}


def overall_speedup(functions: list[CompiledFunction]) -> float | None:
    """Return the speedup of all the timed functions together, each counted as often as it was called."""
    compiled = sum(each.calls * (each.compiled_ms or 0) for each in functions)
    return (
        sum(each.calls * (each.eager_ms or 0) for each in functions) / compiled
        if compiled > 1000 * _LEAST_SECONDS
        else None
    )


def step_ms(events: list[Event], *, was_checked: bool) -> float | None:
    """Return the typical time of a step: the median of the batches' means, each counted by its steps."""
    batches = [each for each in events if each["kind"] == "steps"]
    leader = _leader(batches)
    means = sorted(
        (each["seconds"] / each["count"], each["count"]) for each in batches if (*each["function"],) == leader
    )
    if (total := sum(count for _, count in means)) < _LEAST_STEPS:
        return None
    if was_checked and sum(mean * count for mean, count in means) < _LEAST_SECONDS:
        return None
    passed = itertools.accumulate(count for _, count in means)
    return next(1000 * float(mean) for (mean, _), steps in zip(means, passed, strict=True) if 2 * steps >= total)


def step_counts(events: list[Event]) -> Counter[Place]:
    """Return how many steps each function marks, in the process that has the most."""
    steps = Counter[Place]()
    for each in events:
        if each["kind"] == "counter" and each["name"] == Counts.STEPS:
            steps[*each["function"]] = max(steps[*each["function"]], each["value"])
    return steps


def steps_without_compiling(events: list[Event]) -> tuple[Place, range] | None:
    """Return the function whose calls mark the steps, and the longest stretch of steps that compiled nothing."""
    for leader, last in step_counts(events).most_common(1):
        compiles = [each for each in events if each["kind"] == "compile"]
        marks = {steps for each in compiles for place, steps in each["steps"] if (*place,) == leader}
        stretches = [range(start + 1, end) for start, end in itertools.pairwise(sorted({0, *marks, last}))]
        return leader, max(stretches, key=len, default=range(0))
    return None


def busy_seconds(events: list[Event]) -> float:
    """Return the time from the first compiled call to the end of the last or of its backward pass, without checks.

    It is summed over a rank's processes, and is that of the slowest rank.
    """
    signs, by_rank = {Counts.BUSY_MICROSECONDS: 1, Counts.CHECKING_MICROSECONDS: -1}, Counter[str | None]()
    for each in events:
        if each["kind"] == "counter":
            by_rank[each["rank"]] += signs.get(each["name"], 0) * each["value"]
    return max(by_rank.values(), default=0) / 1e6


def _leader(batches: list[Event]) -> Place | None:
    """Return the function that was called most often."""
    latest = max(batches, key=lambda each: each["last"], default=None)
    return latest and (*latest["function"],)  # type: ignore[return-value]
