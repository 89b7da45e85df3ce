"""A report before it has a format. Every string in it is plain text, which each format escapes in its own way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    """Cells are text, numbers or None (not measured)."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Facts:
    """Labelled values, of which those that are None are left out, and a shell command to copy."""

    title: str | None
    values: Mapping[str, str | None]
    command: str | None = None


@dataclass(frozen=True)
class Code:
    """Lines that are shown as they are."""

    text: str
    language: str = "text"


Block = str | Table | Facts | Code  # a string is a paragraph


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
