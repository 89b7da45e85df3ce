"""Line up the traces of two runs, and measure the gap between them wherever numbers reach the program."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from compilewatch.engine.watch.trace.trace_file import COARSE, Kind, Moment, Summary, read_processes

# Paths that stand for no tensor.
ERROR, PRESENCE, ALL_GRADIENTS = "(error)", "(presence)", "(all)"
# A gap this small is rounding, whatever the program.
_ROUNDING = {"float16": 2e-3, "bfloat16": 1.6e-2, "float8": 0.25, "complex32": 2e-3}
_FLOAT32_ROUNDING, _EXACT = 2e-4, 1e-9
_NEAR_ZERO = 1e-6  # per element; the compiler may leave this where eager's terms cancel exactly
_MAY_FOLLOW_THE_CLOCK = (Kind.READ, Kind.CHECKPOINT)  # programs log and save every so many seconds


class Position(NamedTuple):
    """Orders the moments of a rank, and is the same for a moment and its counterpart in another run."""

    process: int
    calls: int
    kind: Kind
    repeat: int
    name: str


class TensorSeries(NamedTuple):
    """One tensor from step to step."""

    rank: int | None
    kind: Kind
    name: str
    path: str


@dataclass(frozen=True)
class Gap:
    """How two runs differ in one tensor at one moment. A moment is None if that run never came to it."""

    position: Position
    moments: tuple[Moment | None, Moment | None]
    distance: float = math.inf  # relative; it is infinite if the two cannot be subtracted
    rounding: float = _EXACT
    scale: float | None = None  # the logarithm of the ratio of their norms
    is_discrete: bool = False  # whether the smallest change can cause all of it, as in an argmax or an overflow


@dataclass
class Stream:
    """The moments of one rank. If threads or processes took turns, their order means nothing."""

    moments: dict[Position, Moment] = field(default_factory=dict)
    is_ordered: bool = True


@dataclass
class Trace:
    """What one run of a program wrote down. It `was_stopped` by max_calls or max_seconds, or else ran to its end."""

    streams: dict[int | None, Stream]
    is_coarse: bool
    was_stopped: bool

    @classmethod
    def read(cls, folder: Path, *, was_stopped: bool) -> Self:
        by_rank: dict[int | None, list[tuple[range, list[Moment]]]] = defaultdict(list)
        for span, moments in read_processes(folder):
            by_rank[next((each.rank for each in moments if each.rank is not None), None)].append((span, moments))
        return cls({rank: _stream(each) for rank, each in by_rank.items()}, (folder / COARSE).exists(), was_stopped)

    @property
    def moments(self) -> Iterator[Moment]:
        return (moment for stream in self.streams.values() for moment in stream.moments.values())

    @property
    def draws(self) -> bool:
        """Whether a compiled function draws random numbers."""
        return any(each.random_state is not None for each in self.moments)


def gaps_between(base: Trace, other: Trace) -> dict[TensorSeries, list[Gap]]:
    """Return each series' gaps, in order."""
    found: dict[TensorSeries, list[Gap]] = defaultdict(list)
    for rank in base.streams | other.streams:
        streams = base.streams.get(rank, Stream()), other.streams.get(rank, Stream())
        line_up = _by_position if all(each.is_ordered for each in streams) else _by_likeness
        for position, a, b in line_up(*streams, base.was_stopped or other.was_stopped):
            for path, gap in _gaps_at(position, a, b):
                found[TensorSeries(rank, position.kind, position.name, path)].append(gap)
    return found


def _stream(processes: list[tuple[range, list[Moment]]]) -> Stream:
    overlap = any(later.start < earlier.stop for (earlier, _), (later, _) in itertools.pairwise(processes))
    everything = [(number, each) for number, (_, moments) in enumerate(processes) for each in moments]
    # A thread that calls no compiled function may be a logger, which reads whenever it gets its turn.
    threads = {(number, each.thread) for number, each in everything if each.calls}
    is_ordered = not overlap and len(threads) <= len(processes)
    numbers = {each: number for number, each in enumerate(sorted(threads))}
    moments = {
        Position(numbers[number, each.thread], each.calls, each.kind, each.repeat, each.name): each
        for number, each in everything
        if each.calls
    }
    return Stream(moments, is_ordered)


Pairs = Iterator[tuple[Position, Moment | None, Moment | None]]


def _by_position(base: Stream, other: Stream, was_stopped: bool) -> Pairs:
    ends = [max(each.moments, default=None) for each in (base, other)]
    for position in sorted(base.moments.keys() | other.moments.keys()):
        a, b = base.moments.get(position), other.moments.get(position)
        is_optional = position.kind in _MAY_FOLLOW_THE_CLOCK or (position.kind is Kind.BACKWARD_PASS and position.name)
        is_past_a_stop = was_stopped and all(ends) and position[:2] >= min(each[:2] for each in ends if each)
        if (a and b) or not (is_optional or is_past_a_stop):
            yield position, a, b


def _by_likeness(base: Stream, other: Stream, was_stopped: bool) -> Pairs:
    """Pair each call, with its inputs and outputs together, with the call of the other run that is most like it."""
    candidates: dict[tuple[Kind, str], list[Moment]] = defaultdict(list)
    for _, moment in _whole_calls(other):
        candidates[moment.kind, moment.name].append(moment)
    for position, moment in _whole_calls(base):
        left, best, least = candidates[moment.kind, moment.name], None, math.inf
        for candidate in left:
            gaps = [gap for _, gap in _gaps_at(position, moment, candidate)]
            if (total := sum(min(gap.distance, 2) for gap in gaps)) < least:
                best, least = candidate, total
            if all(gap.distance <= gap.rounding for gap in gaps):
                break
        if best:
            left.remove(best)
        if best or not was_stopped:
            yield position, moment, best


def _whole_calls(stream: Stream) -> Iterator[tuple[Position, Moment]]:
    for position, moment in sorted(stream.moments.items()):
        if moment.kind is Kind.OUTPUTS and (inputs := stream.moments.get(position._replace(kind=Kind.INPUTS))):
            yield position, moment._replace(values=inputs.values | moment.values)
        elif moment.kind is Kind.GRADIENTS:
            yield position, moment


def _gaps_at(position: Position, a: Moment | None, b: Moment | None) -> Iterator[tuple[str, Gap]]:
    if a is None or b is None:
        yield PRESENCE, Gap(position, (a, b), is_discrete=True)
    elif a.error or b.error:
        yield ERROR, Gap(position, (a, b), 0 if a.error and b.error else math.inf)
    else:
        for path in a.values | b.values:
            if position.kind is not Kind.BACKWARD_PASS or (path in a.values and path in b.values):
                yield path, _gap(position, (a, b), a.values.get(path), b.values.get(path))
        if position.kind in (Kind.BACKWARD_PASS, Kind.GRADIENTS) and len(a.values) > 1:
            both = [(x, y) for path, x in a.values.items() if x and (y := b.values.get(path))]
            norms = [math.hypot(*(pair[side].norm for pair in both)) for side in (0, 1)]
            yield ALL_GRADIENTS, Gap(position, (a, b), 0, scale=_scale(*norms))


def _gap(position: Position, moments: tuple[Moment, Moment], a: Summary | None, b: Summary | None) -> Gap:
    if a is None or b is None:
        return Gap(position, moments, 0 if a is b else math.inf)
    if a.dtype != b.dtype:
        return Gap(position, moments)
    if a.shape != b.shape or len(a.sketch) != len(b.sketch) or bool(a.nonfinite) != bool(b.nonfinite):
        return Gap(position, moments, is_discrete=True)
    size, apart = max(a.norm, b.norm), max(math.dist(a.sketch, b.sketch), abs(a.norm - b.norm))
    if "float" not in a.dtype and "complex" not in a.dtype:
        return Gap(position, moments, math.inf if apart > _EXACT * size else 0, is_discrete=True)
    if not size or (not min(a.norm, b.norm) and size < _NEAR_ZERO * math.sqrt(math.prod(a.shape))):
        return Gap(position, moments, 0)
    rounding = _ROUNDING.get(a.dtype.partition("_")[0], _FLOAT32_ROUNDING)
    return Gap(position, moments, apart / size, rounding, _scale(a.norm, b.norm), a.nonfinite != b.nonfinite)


def _scale(a: float, b: float) -> float | None:
    return math.log(b / a) if a and b else None
