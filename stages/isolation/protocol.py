"""How a stage asks for a child process, and learns how it ended."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path

from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome


@dataclass(frozen=True)
class ProcessSpec:
    """A request to call `function` in a new child process."""

    function: Callable[[], Outcome]
    timeout: float
    cache: str = "cache"  # the compiler cache's name; a case's processes that give the same name share it
    on_every_rank: bool = True  # if the case has several, each calls the function in a process of its own


@dataclass(frozen=True)
class ProcessResult:
    """How a child process ended."""

    outcome: Outcome
    seconds: float  # without the time spent waiting for the device lock
    charged_seconds: float  # the part of `seconds` that counts towards a timeout
    phase_tag: str | None  # the `tag` of the last `phase` that the process entered


# Runs in the parent: it yields a spec for each process that it needs, receives each result, and returns the case's
# outcome. It must not compute with torch, because a process that has done so cannot be forked safely.
CaseCoroutine = Generator[ProcessSpec, ProcessResult, Outcome]


def case_folder(case_id: str, job: Job) -> Path:
    """Return the scratch folder that a case keeps from stage to stage."""
    return job.scratch / case_id
