"""The file of one process's trace, with a line for each moment. The host reads it, so this needs no other package."""

import json
import os
import time
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

SKETCH_SIZE = 16
COARSE = "coarse"  # a process with noise creates this file if the program computes in fewer bits than float32 has


class Kind(IntEnum):
    """What happens at a moment, in the order in which that comes in a training step."""

    INPUTS = 0
    OUTPUTS = 1
    BACKWARD_PASS = 2  # it has this rank's own gradients, before they are averaged with the others'
    GRADIENTS = 3  # those that an optimizer is about to apply
    READ = 4
    CHECKPOINT = 5
    EXIT = 6


class Summary(NamedTuple):
    """A tensor or a number. The distance between two sketches estimates that between their tensors."""

    dtype: str
    shape: list[int]
    norm: float
    nonfinite: int  # how many elements are NaN or infinite; the norm and the sketch take them for zeros
    sketch: list[float]  # the elements themselves, if there are no more than SKETCH_SIZE


class Moment(NamedTuple):
    """One occasion on which numbers reach the program."""

    kind: Kind
    name: str  # of the function, the optimizer or the reading line, without what an unrelated edit would change
    calls: int  # the compiled calls that its thread has begun
    repeat: int  # how many moments of this kind and name there have been since the last of those
    step: int  # the optimizer's step that it belongs to, from 1
    call: int  # the latest call's number among those of its function, from 1
    file: str | None
    line: int | None
    values: dict[str, Summary | None]  # by path
    error: str | None = None  # the exception, if the call, the backward pass or the program ended with one
    random_state: int | None = None  # a checksum of torch's generators, if the call has drawn from them
    rank: int | None = None
    thread: int = 0  # they are numbered in the order of their first moments
    is_sample: bool = False  # True once its kind and name are so frequent that only some moments are written
    names: dict[str, str] | None = None  # readable names for the paths, given once


class TraceWriter:
    """Writes each moment at once, so that it survives a crash or a kill."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / f"{time.time_ns()}-{os.getpid()}.trace"

    def write(self, moment: Moment) -> None:
        with self._file.open("a", encoding="utf-8") as file:
            file.write(json.dumps(moment) + "\n")


def read_processes(folder: Path) -> Iterator[tuple[range, list[Moment]]]:
    """Yield each process's moments in the order of their starts, with the nanoseconds during which it wrote them."""
    for file in sorted(folder.glob("*.trace")):
        lines = file.read_text(encoding="utf-8").split("\n")[:-1]  # a kill may have cut the last line short
        yield range(int(file.stem.partition("-")[0]), file.stat().st_mtime_ns), [_parse(json.loads(e)) for e in lines]


def _parse(fields: list[Any]) -> Moment:
    moment = Moment(*fields)
    values = {path: each and Summary(*each) for path, each in moment.values.items()}
    return moment._replace(kind=Kind(moment.kind), values=values)
