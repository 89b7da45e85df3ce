"""Render a report's sections as GitHub's Markdown, for a pull request, a job summary or a Prefect artifact."""

import re
from collections.abc import Sequence

from compilewatch.report.document import Block, Code, CodePair, Facts, Section, Table
from compilewatch.report.rows import cell, printable

# An underscore inside a word is not emphasis, so names such as graph_breaks stay readable in the source.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]")


def as_markdown(sections: Sequence[Section]) -> str:
    parts = []
    for number, section in enumerate(sections):
        if section.title:
            parts.append(f"{'##' if number else '#'} {escaped(section.title)}\n")
        parts.extend(_block(block) for block in section.blocks)
    return "\n".join(parts)


def _block(block: Block) -> str:
    match block:
        case Table():
            return _table(block)
        case Facts():
            return _facts(block)
        case CodePair():
            return _block(block.as_diff())
        case Code():
            return _fenced(block.text.splitlines(), block.language)
    return escaped(block) + "\n"


def _table(table: Table) -> str:
    numeric = [any(isinstance(row[index], int | float) for row in table.rows) for index in range(len(table.columns))]
    lines = [
        [escaped(name) for name in table.columns],
        ["--:" if right else "---" for right in numeric],
        *([escaped(cell(value)) if value is not None else "-" for value in row] for row in table.rows),
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _facts(facts: Facts) -> str:
    items = [
        f"- {escaped(label)}: {'<br>'.join(map(escaped, value.splitlines()))}\n"
        for label, value in facts.values.items()
        if value
    ]
    parts = [
        facts.title and f"### {escaped(facts.title)}\n",
        "".join(items),
        facts.command and _fenced([facts.command], "sh"),
        _block(facts.code) if facts.code else None,
    ]
    return "\n".join(part for part in parts if part)


def _fenced(lines: list[str], language: str) -> str:
    text = "\n".join(map(printable, lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}\n"


def escaped(text: str) -> str:
    """Escape everything that Markdown would take as markup, a link or a mention."""
    return _MARKUP.sub(r"\\\g<0>", printable(text).strip())
