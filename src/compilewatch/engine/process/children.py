"""How code asks for a child process, and learns how it ended. Whoever runs that code starts the processes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Ending = TypeVar("Ending")  # a record with a `status` and a `detail`


@dataclass(frozen=True)
class ProcessSpec:
    """A request to call `function` in a new child process."""

    function: Callable[[], Any]  # it returns an `Ending`, or None for a plain pass
    timeout: float
    cache: str = "cache"  # the compiler cache's name; a case's processes that give the same name share it
    on_every_rank: bool = True  # if the case has several, each calls the function in a process of its own


@dataclass(frozen=True)
class ProcessResult(Generic[Ending]):
    """How a child process ended."""

    outcome: Ending
    seconds: float  # without the time spent waiting for the device lock
    charged_seconds: float  # the part of `seconds` that counts towards a timeout
    phase_tag: str | None  # the `tag` of the last `phase` that the process entered
