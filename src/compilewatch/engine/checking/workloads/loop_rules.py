"""Find the faults that only many steps of a loop can show. Repro scripts copy this code."""

import math
import statistics

from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.checking.workloads.lockstep import StepRecord

_MIN_LEAK_BYTES = 100_000  # per step
_MIN_STEPS_PER_HALF = 4
_LATE_COMPILES = 5  # steps that compile, after the first. Dynamo needs a few to settle on dynamic shapes.
_LATE_COMPILES_AT_THE_END = 3  # the same, if one is in the last quarter of the loop
_TRAJECTORY_FACTOR = 10  # errors grow exponentially, so two equally good runs can differ a lot in how far they drift
_TRAJECTORY_LOOKAHEAD = 5  # for the same reason, compiled may reach a distance this many steps before noisy does
_MIN_WEIGHT_ERROR = 1e-3
_MIN_BIASED_STEPS = 8
_MIN_BIAS_T = 6
_MAX_ERROR_FOR_BIAS = 0.25  # a gradient with more error than this is mostly rounding, and has no scale to judge


def find_leak(records: list[StepRecord], name: str = "compiled") -> Verdict | None:
    """Return a fault if memory grows in both of the last two quarters. A cache that fills once does not."""
    steady = [each for each in records[1:] if not (each.compiles or each.has_new_shapes)]
    if (count := len(steady) // 4) < _MIN_STEPS_PER_HALF:
        return None

    def rate(steps: list[StepRecord]) -> float:
        own, eager, process = (
            statistics.mean(each.growth[key] for each in steps) for key in (name, "eager", "process")
        )
        return min(own if name == "eager" else own - max(eager, 0), process)

    if min(rate(steady[-2 * count : -count]), final := rate(steady[-count:])) < _MIN_LEAK_BYTES:
        return None
    growing = (each for n, each in enumerate(steady) if rate([each]) > final / 2 and rate(steady[n:]) > 0.75 * final)
    step = next(growing, steady[-2 * count]).step
    detail = f"from step {step}, {name} keeps {final / 1e6:.2g} MB more with every step"
    return Verdict("mismatch", detail, "memory", call=step)


def can_find_leak(records: list[StepRecord]) -> bool:
    return sum(not (each.compiles or each.has_new_shapes) for each in records[1:]) >= 4 * _MIN_STEPS_PER_HALF


def find_endless_compiling(records: list[StepRecord], first_evaluation: int) -> Verdict | None:
    late = [each.step for each in records[1:] if each.compiles and each.step != first_evaluation]
    is_at_end = len(late) >= _LATE_COMPILES_AT_THE_END and late[-1] > 0.75 * len(records)
    if len(late) < _LATE_COMPILES and not is_at_end:
        return None
    detail = f"compiling does not stop: it happened again in {len(late)} steps, from step {late[0]} to step {late[-1]}"
    return Verdict("mismatch", detail, "recompiles", call=late[0])


def find_parting(records: list[StepRecord], tolerance: float) -> Verdict | None:
    """Return the first step at which both the loss and the weights are further from eager's than noise explains."""

    def loss_gap(record: StepRecord, name: str) -> float:
        return abs(record.losses[name] - record.losses["eager"]) / (abs(record.losses["eager"]) or 1)

    for record in records:
        nearby = records[: record.step + _TRAJECTORY_LOOKAHEAD]
        noise, loss_noise = max(each.noise for each in nearby), max(loss_gap(each, "noisy") for each in nearby)
        # A NaN is beyond every limit.
        weights_agree = record.error <= _TRAJECTORY_FACTOR * noise + max(_MIN_WEIGHT_ERROR, tolerance)
        loss_agrees = loss_gap(record, "compiled") <= _TRAJECTORY_FACTOR * loss_noise + tolerance
        if not (weights_agree or loss_agrees) and math.isfinite(noise + loss_noise):
            detail = f"the weights are {record.error:.2g} from eager's, where rounding noise gives {noise:.2g}"
            error = record.error if math.isfinite(record.error) else None
            return Verdict("mismatch", f"step {record.step}: {detail}", "trajectory", call=record.step, error=error)
    return None


def find_biased_gradients(records: list[StepRecord], min_bias: float) -> list[Verdict]:
    """Return the gradients that are too large, or too small, in step after step. The clearest comes first."""
    found = []
    for name in records[-1].gradients if len(records) >= _MIN_BIASED_STEPS else []:
        errors = [each.gradients[name] for each in records if name in each.gradients]
        if len(errors) < len(records) or not all(each.rms < _MAX_ERROR_FOR_BIAS for each in errors):
            continue
        slopes, total, onsets = [each.slope for each in errors], 0.0, []
        for count, slope in enumerate(reversed(slopes), 1):
            total += slope
            if count >= _MIN_BIASED_STEPS:
                onsets.append((abs(total) / math.sqrt(count), count))
        biased = slopes[-max(onsets)[1] :]
        if is_steady_bias(biased, min_bias):
            step, bias = len(slopes) - len(biased) + 1, statistics.mean(biased)
            detail = f"from step {step}, {name} is {abs(bias):.1%} too {'large' if bias > 0 else 'small'} on average"
            found.append(Verdict("mismatch", detail, "bias", call=step, tensor=name, error=abs(bias)))
    return sorted(found, key=lambda each: -(each.error or 0))


def is_steady_bias(slopes: list[float], min_bias: float) -> bool:
    if not all(map(math.isfinite, slopes)):
        return False
    mean = abs(statistics.mean(slopes))
    return mean > min_bias and mean > _MIN_BIAS_T * statistics.stdev(slopes) / math.sqrt(len(slopes))
