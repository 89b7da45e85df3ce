"""The parts of a report, independent of its format. Every string is plain text, which each format escapes."""

import difflib
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

_MOST_LINES_OF_DIFF = 24


@dataclass(frozen=True)
class Table:
    """A table whose cells are text, numbers or None (not measured)."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    kind: Literal["plain", "steps", "changes"] = "plain"  # the HTML report draws the last two in its own way


@dataclass(frozen=True)
class Code:
    """Lines that are shown as they are."""

    text: str
    language: str = "text"


@dataclass(frozen=True)
class CodePair:
    """The generated code of a base and of a head. The HTML report shows them side by side."""

    base: str
    head: str

    def as_diff(self) -> Code:
        """Return the start of their diff, for formats that have no room for two columns."""
        base, head = (textwrap.dedent(each).splitlines() for each in (self.base, self.head))
        # A loop that is nested one level deeper is still the same code, so indentation is shown but not compared.
        old, new = ([" ".join(line.split()) for line in each] for each in (base, head))
        lines = ["--- base", "+++ head"]
        for hunk in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(1):
            lines.append("@@")
            for kind, base_start, base_end, head_start, head_end in hunk:
                lines += [f"-{line}" for line in base[base_start:base_end] if kind != "equal"]
                lines += [f"{' ' if kind == 'equal' else '+'}{line}" for line in head[head_start:head_end]]
        left_out = len(lines) - _MOST_LINES_OF_DIFF
        more = [f"[{left_out} more lines. The HTML report has all the code.]"] if left_out > 0 else []
        return Code("\n".join(lines[:_MOST_LINES_OF_DIFF] + more), "diff")

    def marked_lines(self) -> list[list[tuple[str, bool]]]:
        """Return each side's lines, and for each whether the other side lacks it."""
        sides = self.base.splitlines(), self.head.splitlines()
        others = [{line.strip() for line in side} for side in sides[::-1]]
        return [[(line, line.strip() not in other) for line in side] for side, other in zip(sides, others, strict=True)]


@dataclass(frozen=True)
class Facts:
    """Labelled values, and a shell command or code to copy. Empty values are left out."""

    title: str | None
    values: Mapping[str, str | None]
    command: str | None = None
    code: Code | None = None


class CommitsUrl(str):
    """The address of a range of PyTorch's commits. As a value of `Facts`, it becomes a link in the HTML report."""


Block = str | Table | Facts | Code | CodePair  # a string is a paragraph


@dataclass(frozen=True)
class Section:
    title: str | None
    blocks: Sequence[Block]


def table(rows: Sequence[Mapping[str, object]]) -> list[Block]:
    """Return a table of these rows without the columns that are all None, or no block if there are no rows."""
    if not rows:
        return []
    columns = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    return [Table(columns, [[row[name] for name in columns] for row in rows])]
