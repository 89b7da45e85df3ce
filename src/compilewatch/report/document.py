"""A report before it has a format. Every string in it is plain text, which each format escapes in its own way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Table:
    """Cells are text, numbers or None (not measured)."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, object]]) -> Self:
        """Without the columns in which nothing was measured."""
        columns = [name for name in rows[0] if any(row[name] is not None for row in rows)]
        return cls(columns, [[row[name] for name in columns] for row in rows])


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
