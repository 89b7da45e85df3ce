"""What a stage's code and the supervisor agree on."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.engine.process.children import ProcessResult, ProcessSpec


@dataclass(frozen=True)
class SideBySide:
    """A case yields this to have several searches served at once. It goes on when all of them have ended."""

    searches: Sequence[Generator[ProcessSpec, ProcessResult[Any], None]]


# Runs in the parent: it yields a spec for each process that it needs, receives each result, and returns the case's
# outcome. It must not compute with torch, because a process that has done so cannot be forked safely.
CaseCoroutine = Generator[ProcessSpec | SideBySide, ProcessResult[Outcome], Outcome]


def case_folder(case_id: str, job: Job) -> Path:
    """Return the scratch folder that a case keeps from stage to stage."""
    return job.scratch / case_id
