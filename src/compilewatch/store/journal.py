"""Read and write journals: append-only JSON Lines files, one per run, from which the database is built."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.errors import InfrastructureError, UsageError
from compilewatch.contract.experiments import BisectResult, BisectStep, Confirmation, Numbers, Round
from compilewatch.contract.profiles import Explanation
from compilewatch.contract.records import (
    FORMAT,
    ImportedCases,
    ImportStarted,
    RegressionAccepted,
    Result,
    RunChanged,
    RunStarted,
)

ExperimentRecord = Round | Numbers | Confirmation | BisectStep | BisectResult | Explanation
Record = RunStarted | RunChanged | Result | ImportStarted | ImportedCases | RegressionAccepted | ExperimentRecord
_RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="record")])


class DamagedError(InfrastructureError):
    """A line of a journal is not a record."""


def append(path: Path, *records: FrozenModel) -> None:
    """Add records to a journal, and return once they are on disk. If the disk takes only some, none are added."""
    append_lines(path, b"".join(map(line_of, records)))


def line_of(record: FrozenModel) -> bytes:
    return record.model_dump_json().encode() + b"\n"


def append_lines(path: Path, lines: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unwritten = memoryview(lines)
    with path.open("a+b", buffering=0) as file:
        if (size := file.tell()) and os.pread(file.fileno(), 1, size - 1) != b"\n":
            size = file.truncate(path.read_bytes().rfind(b"\n") + 1)  # drop a line that a crash left unfinished
        try:
            while unwritten:
                unwritten = unwritten[file.write(unwritten) :]
            os.fsync(file.fileno())
        except OSError:  # the caller will try all the records again, and would then store some of them twice
            file.truncate(size)
            raise


def replace(path: Path, lines: Iterable[str]) -> None:
    """Write a whole file of the journal's folder. After a crash it has either its old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    with draft.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def read(path: Path, offset: int = 0) -> Iterator[tuple[Record, int]]:
    """Yield each record from byte `offset` on, with the offset of the next. An unfinished last line is skipped."""
    with path.open("rb") as file:
        file.seek(offset)
        for line in file:
            if not line.endswith(b"\n"):
                return
            record = _parse(line, path, offset)
            offset += len(line)
            yield record, offset


def _parse(line: bytes, path: Path, offset: int) -> Record:
    try:
        if offset == 0 and json.loads(line).get("format", FORMAT) > FORMAT:
            raise UsageError(f"{path} was written by a newer compilewatch. Upgrade to read it.")
        return _RECORD.validate_json(line)
    except (ValidationError, ValueError, AttributeError, TypeError) as error:
        raise DamagedError(
            f"{path} is damaged at byte {offset}. Repair or delete that line, or put the file back from a backup."
        ) from error
