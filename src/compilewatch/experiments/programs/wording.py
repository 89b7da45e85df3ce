"""Put a gap between two runs into words."""

import math
from pathlib import PurePath

from compilewatch.engine.watch.trace.trace_file import Kind, Moment, Summary
from compilewatch.experiments.programs.drift import Parting
from compilewatch.experiments.programs.gaps import ALL_GRADIENTS, ERROR, PRESENCE, Gap, TensorSeries, Trace


class Describer:
    """`sides` are the words for the base and the other run, as in "it is 3 in eager, and 4 when compiled"."""

    def __init__(self, base: Trace, sides: tuple[str, str]) -> None:
        self._sides = sides
        self._names = {each.name: each.names for each in base.moments if each.names}
        self._has_optimizer = any(each.kind is Kind.GRADIENTS for each in base.moments)

    def step(self, moment: Moment) -> int:
        return moment.step if self._has_optimizer else moment.call

    def where(self, series: TensorSeries, gap: Gap) -> str:
        """Return the tensor, the step, the rank and the line."""
        moment = moment_of(gap)
        rank = "" if series.rank is None else f" on rank {series.rank}"
        line = f" ({PurePath(moment.file).name}:{moment.line})" if moment.file else ""
        return f"{self.subject(series)} at step {self.step(moment)}{rank}{line}"

    def subject(self, series: TensorSeries) -> str:
        path, name = series.path, series.name
        if series.kind in (Kind.INPUTS, Kind.OUTPUTS):
            return f"the call of {name}" if path in (ERROR, PRESENCE) else f"{path} of {name}"
        if path in (ERROR, PRESENCE):
            return {Kind.GRADIENTS: "the optimizer's step", Kind.EXIT: "the program"}.get(
                series.kind, "the backward pass"
            )
        if series.kind in (Kind.BACKWARD_PASS, Kind.GRADIENTS):
            own = "this rank's own" if series.kind is Kind.BACKWARD_PASS else "the"
            weight = "all weights" if path == ALL_GRADIENTS else self._names.get(name, {}).get(path, path)
            return f"{own} gradient of {weight}"
        return path if series.kind is Kind.CHECKPOINT else f"the value that is read in `{name}`"

    def detail(self, parting: Parting) -> str:
        series, gap, subject = parting.series, parting.gap, self.subject(parting.series)
        if parting.bias is not None:
            size = f"{abs(math.expm1(parting.bias)):.1%} too {'large' if parting.bias > 0 else 'small'}"
            return f"{subject} is {size} {self._sides[1]}, from this step on"
        a, b = (_state(series.path, gap, side) for side in (0, 1))
        if a != b:
            return f"{subject} {a} {self._sides[0]}, and {b} {self._sides[1]}"
        if math.isinf(gap.distance):
            return f"{subject} has other values {self._sides[1]}"
        return f"{subject} is off by {gap.distance:.2g} {self._sides[1]}, where rounding explains {parting.limit:.2g}"


def moment_of(gap: Gap) -> Moment:
    """Return the other run's moment, whose lines are those of the code at hand, or else the base's."""
    moment = gap.moments[1] or gap.moments[0]
    assert moment
    return moment


def _state(path: str, gap: Gap, side: int) -> str:
    """Say what one side has, in as much detail as tells it from the other side."""
    moment, other = gap.moments[side], gap.moments[1 - side]
    if moment is None:
        return "ends well" if gap.position.kind is Kind.EXIT else "does not happen"
    if moment.error:
        return f"raises {moment.error.partition(chr(10))[0][:300]}"
    if other is None or other.error:
        return "happens" if other is None else "succeeds"
    return _value(moment.values.get(path), other.values.get(path))


def _value(value: Summary | None, other: Summary | None) -> str:
    if value is None:
        return "is None"
    if other is None:
        return "is a tensor" if value.norm or value.nonfinite else "is zero"
    if value.dtype != other.dtype:
        return f"is {value.dtype}"
    if value.shape != other.shape:
        return f"has the shape {value.shape}"
    if value.nonfinite != other.nonfinite:
        return f"has {value.nonfinite} NaN or infinite elements"
    if len(value.sketch) == 1:
        return f"is {value.sketch[0]:.6g}"
    return ""
