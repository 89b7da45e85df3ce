"""The two failures that a user is told about in one message, each with its exit status."""

from collections.abc import Iterable
from difflib import get_close_matches


class CompilewatchError(Exception):
    exit_status: int


class UsageError(CompilewatchError):
    """The flags, config or an input file are wrong. The message names the cause and the fix."""

    exit_status = 2


class InfrastructureError(CompilewatchError):
    """The engine, the package index or the disk failed. Trying again may help."""

    exit_status = 3


class Interruption(InfrastructureError):
    """The engine went away, or the disk is full. The run can be resumed once that is mended."""


def suggest(word: str, choices: Iterable[str], otherwise: str | None = None) -> str:
    """A sentence that points from a wrong word to the right ones."""
    known = {choice.lower(): choice for choice in sorted(choices)}
    if close := get_close_matches(word.lower(), known, n=1):
        return f"Did you mean {known[close[0]]!r}?"
    listed = f"Choose from {', '.join(known.values())}."
    return otherwise or (listed if len(known) <= 30 else "`compilewatch list` shows the choices.")
