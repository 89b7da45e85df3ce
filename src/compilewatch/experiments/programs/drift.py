"""Tell a fault from the drift of a correct run. Eager runs with rounding noise show how far that goes.

A tensor has parted if it is five times as far from the base as noise ever took it, looking some steps ahead. So has one
whose norm jumps and stays there, unless noise does nearly as much.
"""

import bisect
import itertools
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from compilewatch.engine.watch.trace.trace_file import Kind
from compilewatch.experiments.programs.gaps import ALL_GRADIENTS, PRESENCE, Gap, Position, TensorSeries

Gaps = dict[TensorSeries, list[Gap]]

_FACTOR = 5  # by which a gap must exceed the noise's
_LOOKAHEAD = (
    5  # errors grow in bursts, so a correct run may get somewhere this many steps, and half again, before noise
)
SMALL = 0.01
_BLIND = 0.5  # a limit above this would let nearly anything pass
# A tensor that is too large or too small in step after step is wrong, even if no single step would show it.
_BIASED_STEPS, _LEAST_BIAS, _BIAS_FACTOR = 8, 3e-3, 3


@dataclass(frozen=True)
class Parting:
    """A gap that noise does not explain."""

    series: TensorSeries
    gap: Gap
    limit: float = 0  # the distance that noise would explain
    bias: float | None = None  # if it is one of scale: the logarithm of the lasting ratio of the norms

    @property
    def moment(self) -> tuple[int, ...]:
        """Orders the partings of all ranks."""
        return self.gap.position[:3]


class Drift:
    """How far correct runs stray from the base, by series. Without any, only rounding in the last bits is allowed."""

    def __init__(self, noises: list[Gaps]) -> None:
        self._noises = noises
        self._envelopes: dict[TensorSeries, tuple[list[Position], list[float]]] = {}

    def first_partings(self, gaps: Gaps) -> list[Parting]:
        """Return the earliest partings: the clearest one for each rank on which they happen."""
        found = [each for series, own in gaps.items() for each in self._partings(series, own)]
        found = [each for each in found if self._is_comparable(each.series, each.gap)]
        first = min((each.moment for each in found), default=None)
        ranked = sorted((each for each in found if each.moment == first), key=_clarity)
        return list({each.series.rank: each for each in ranked}.values())

    def limit(self, series: TensorSeries, gap: Gap) -> float:
        """Return the largest distance that rounding explains."""
        positions, largest = self._envelope(series)
        if not positions:
            return gap.rounding
        steps = bisect.bisect_left(positions, gap.position) // len(self._noises)
        reach = (steps + _LOOKAHEAD + steps // 2 + 1) * len(self._noises)
        # A count that is read, such as an accuracy, moves only now and then.
        reach = len(largest) if series.kind is Kind.READ and gap.is_discrete else min(reach, len(largest))
        return gap.rounding + _FACTOR * largest[reach - 1]

    def can_judge(self, series: TensorSeries, gap: Gap) -> bool:
        """Return whether a gap is small, or a large one would have shown."""
        is_telling = gap.distance < SMALL or self.limit(series, gap) < _BLIND
        return is_telling and self._is_comparable(series, gap)

    def has_moved(self, series: TensorSeries, until: Position) -> bool:
        """Return whether noise has changed a series at all, up to a position."""
        positions, largest = self._envelope(series)
        return bool(positions) and largest[max(0, bisect.bisect_right(positions, until) - 1)] > 0

    def _is_comparable(self, series: TensorSeries, gap: Gap) -> bool:
        return series.rank not in self._end or gap.position < self._end[series.rank]

    @cached_property
    def _end(self) -> dict[int | None, Position]:
        """Where noise alone makes a rank take another path, after which nothing can be compared."""
        parted = [
            (own[0].position, key.rank) for gaps in self._noises for key, own in gaps.items() if key.path == PRESENCE
        ]
        return {rank: position for position, rank in sorted(parted, key=lambda each: each[0], reverse=True)}

    def _envelope(self, series: TensorSeries) -> tuple[list[Position], list[float]]:
        if series not in self._envelopes:
            gaps = sorted((gap.position, gap.distance) for each in self._noises for gap in each.get(series, ()))
            largest = list(itertools.accumulate((distance for _, distance in gaps), max))
            self._envelopes[series] = [position for position, _ in gaps], largest
        return self._envelopes[series]

    def _partings(self, series: TensorSeries, gaps: list[Gap]) -> Iterator[Parting]:
        for gap in gaps:
            if gap.distance > gap.rounding and gap.distance > (limit := self.limit(series, gap)):
                yield Parting(series, gap, limit)
                break
        if series.kind in (Kind.OUTPUTS, Kind.BACKWARD_PASS, Kind.GRADIENTS):
            yield from itertools.islice(self._biases(series, [gap for gap in gaps if gap.scale is not None]), 1)

    def _biases(self, series: TensorSeries, gaps: list[Gap]) -> Iterator[Parting]:
        """Yield each step at which the scale jumps, and then stays there. Drift comes gradually, and wanders."""
        scales = [gap.scale or 0 for gap in gaps]
        for start in range(len(scales) - _BIASED_STEPS + 1):
            if abs(scales[start]) < _LEAST_BIAS / 2:
                continue
            steps, before = scales[start : start + _BIASED_STEPS], scales[max(0, start - _BIASED_STEPS) : start]
            bias = statistics.median(steps)
            is_steady = abs(bias) > _LEAST_BIAS and all(abs(each - bias) < abs(bias) / 2 for each in steps)
            if is_steady and all(abs(each) < abs(bias) / 2 for each in before):
                noise = self._scale_noise(series, gaps[start + _BIASED_STEPS - 1].position)
                # Noise may have run wild long before this run does, so its own past counts too.
                if series.path != ALL_GRADIENTS and start and _is_rescaled(gaps, start, abs(bias)):
                    yield Parting(series, gaps[start], 0, bias)
                elif abs(bias) > _BIAS_FACTOR * noise:
                    yield Parting(series, gaps[start], noise, bias)

    def _scale_noise(self, series: TensorSeries, until: Position) -> float:
        """Return the largest lasting change of scale that noise has caused."""
        largest = 0.0
        for gaps in self._noises:
            scales = [gap.scale for gap in gaps.get(series, ()) if gap.position <= until and gap.scale is not None]
            for start in range(max(1, len(scales) - _BIASED_STEPS + 1) if scales else 0):
                largest = max(largest, abs(statistics.median(scales[start : start + _BIASED_STEPS])))
        return largest


def _is_rescaled(gaps: list[Gap], start: int, bias: float) -> bool:
    """Return whether a tensor was all but the same before this step, and has since differed by little but its scale."""
    before, since = gaps[max(0, start - _BIASED_STEPS) : start], gaps[start : start + _BIASED_STEPS]
    return all(each.distance < bias / 20 for each in before) and all(each.distance < 3 * bias for each in since)


def _clarity(parting: Parting) -> tuple[bool, float]:
    """A difference that rounding cannot cause comes before any other, and then the one furthest beyond its limit."""
    size = parting.gap.distance if parting.bias is None else abs(parting.bias) / _BIAS_FACTOR
    return not parting.gap.is_discrete, size / max(parting.limit, parting.gap.rounding)
