"""Read the results file of a kit. It is a run's journal that also holds the run's logs and scripts."""

import json
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Annotated, ClassVar, Literal

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, field_validator

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.errors import UsageError
from compilewatch.contract.records import FORMAT, Result, RunChanged, RunStarted
from compilewatch.contract.stages import STAGES, Stage


class ArtifactFile(FrozenModel):
    """A file of the run's artifacts folder."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    record: Literal["file"] = "file"
    name: str
    content: bytes

    @field_validator("name")
    @classmethod
    def _stay_inside_the_folder(cls, name: str) -> str:
        path = PurePosixPath(name)
        if path.is_absolute() or not path.parts or ".." in path.parts or "\0" in name:
            raise ValueError("this is not a file's name")
        return name


_Record = RunStarted | RunChanged | Result | ArtifactFile
_RECORD: TypeAdapter[_Record] = TypeAdapter(Annotated[_Record, Field(discriminator="record")])


@dataclass
class ResultsFile:
    """The whole records of one results file."""

    FIRST_BYTES: ClassVar[bytes] = b'{"record":"started"'

    path: Path
    started: RunStarted
    results: list[Result] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)  # by name
    last_change: RunChanged | None = None
    cut_off_line: int | None = None  # the number of a last line that is incomplete

    @property
    def expected(self) -> list[tuple[Stage, str]]:
        """The stage and the id of each planned case, and of each that a result has emitted."""
        stages = {stage: dict.fromkeys(ids) for stage, ids in self.started.plan.stages.items()}
        for result in self.results:
            for each in result.outcome.emitted(result.stage):
                for stage in (stage for stage in each.stages if stage in stages):
                    stages[stage][each.case.id if each.case else result.case_id] = None
        return [(stage, each) for stage, ids in stages.items() for each in ids]

    @property
    def missing(self) -> list[tuple[Stage, str]]:
        """Those of `expected` that have no result."""
        done = {(result.stage, result.case_id) for result in self.results}
        return [key for key in self.expected if key not in done]


def is_results_file(text: str) -> bool:
    return "".join(text[:100].split()).startswith('{"record"')


def read_results(path: Path, text: str) -> ResultsFile:
    """Return the file's records. Its last line may be cut off. Raise a UsageError for any other fault."""
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip("\0 \t\r")]
    records, cut_off_line = list[tuple[int, _Record]](), None
    for number, line in lines:
        try:
            records.append((number, _RECORD.validate_json(line)))
        except ValidationError as error:
            if number == lines[-1][0] and error.errors()[0]["type"] == "json_invalid":
                cut_off_line = number
            elif not records and _format_of(line) > FORMAT:
                raise _from_newer_release(path) from error
            else:
                raise UsageError(
                    f"{path}, line {number}: this is not a record of a kit's run. Copy the file again."
                ) from error
    if not records or not isinstance(started := records[0][1], RunStarted):
        raise UsageError(f"{path} does not begin with the whole plan of a kit's run. Copy the file again.")
    if started.format > FORMAT:
        raise _from_newer_release(path)
    if started.role or not (started.run_id.isascii() and started.run_id.replace("-", "").isalnum()):
        raise UsageError(f"{path} does not hold a kit's run.")
    file = ResultsFile(path, started, cut_off_line=cut_off_line)
    planned = {stage: set(ids) for stage, ids in started.plan.stages.items()}
    for stage in (stage for stage in planned if STAGES[stage].follows_failure):
        planned[stage] = planned.get(STAGES[stage].needs or "", set())
    for number, record in records[1:]:
        if isinstance(record, ArtifactFile):
            file.files[record.name] = record.content
        elif isinstance(record, RunChanged):
            file.last_change = record
        elif isinstance(record, Result) and record.case_id in planned.get(record.stage, ()):
            file.results.append(record)
            for emitted in record.outcome.emits:
                for stage in (stage for stage in emitted.stages if stage in planned):
                    planned[stage].add(emitted.case.id if emitted.case else record.case_id)
        else:
            raise UsageError(f"{path}, line {number}: this belongs to another run. Keep each run in its own file.")
    return file


def _format_of(line: str) -> int:
    try:
        return int(json.loads(line)["format"])
    except (ValueError, TypeError, KeyError, RecursionError):
        return FORMAT


def _from_newer_release(path: Path) -> UsageError:
    return UsageError(f"{path} was written by a newer compilewatch. Upgrade to read it.")
