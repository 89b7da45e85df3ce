"""The config's tables for watching a user's own program."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.case import Case


def _words(command: Any) -> Any:
    return shlex.split(command) if isinstance(command, str) else command


class ProgramSettings(FrozenModel):
    """A program of your own, to be watched in the stage `watch`. `--model NAME` selects it. See docs/watch.md."""

    command: Annotated[list[str], BeforeValidator(_words), Field(min_length=1)]
    """The command that starts the program. You can also write it as one string, which is split as a shell would
    split it.
    """
    folder: Path = Path()
    """The folder in which the program runs, relative to the config file."""
    max_calls: Annotated[int, Field(gt=0)] | None = None
    """Stop the program with SIGTERM after this many compiled calls in one process. That is not a failure."""
    max_seconds: Annotated[float, Field(gt=0, le=1e9)] | None = None
    """Stop the program with SIGTERM after this many seconds. That is not a failure. The counts and times of a
    program that was stopped this way are not checked for regressions, because they depend on the machine's speed.
    """
    compile: list[Annotated[str, Field(pattern=r"^[^\W\d]\w*(\.[^\W\d]\w*)*$")]] = []
    """Dotted names of packages, modules, classes or functions that the program runs eagerly. Their calls are also
    compiled and checked. See docs/guides/test-a-library.md.
    """

    @classmethod
    def of(cls, case: Case) -> Self:
        return cls.model_validate({"folder": case.source.target, **case.source.options})


def is_python(word: str) -> bool:
    """Return whether a command's first word names an interpreter."""
    return bool(re.fullmatch(r"python[\d.]*", Path(word).name))


def commands_of(cases: Iterable[Case]) -> dict[str, list[str]]:
    """Return the commands of the cases that are programs, by case id."""
    return {case.id: ProgramSettings.of(case).command for case in cases if case.source.kind == "program"}


def with_command(case: Case, command: list[str]) -> Case:
    source = case.source.model_copy(update={"options": {**case.source.options, "command": command}})
    return case.model_copy(update={"source": source})


class WatchSettings(FrozenModel):
    """How much time may be spent on checking a watched program's calls against eager. See docs/watch.md."""

    check: bool = True
    """Compare compiled calls with eager. If false, only the compiler's activity is recorded, and the status is
    `inconclusive`. `watch --check` and `--no-check` override it.
    """
    free_seconds: Annotated[float, Field(ge=0, le=1e9)] = 1
    """The seconds that checks may take at the start, which is enough for every call of a short program. Every call
    is checked until half of this time is spent, counting three of the later checks that are always made. After that,
    the checked calls are ever further apart.
    """
    overhead: Annotated[float, Field(ge=0, le=1e9)] = 0.01
    """The time that checks may take besides `free_seconds`, as a fraction of the program's own time. The program's
    compiled functions share both equally, and one that is called in training and in evaluation gets two shares.
    """
    compile_seconds: Annotated[float, Field(ge=0, le=1e9)] = 300
    """With `watch --compile`, the seconds that checks of further kinds of input may take in one process. Each
    function's first check is always made.
    """
    eager_random: bool = False
    """Make Inductor use eager's random number generator, for a function whose random numbers eager cannot be
    made to match. This changes the numbers that the program draws.
    """
