"""Render a report's sections as plain text, for a terminal."""

from collections.abc import Sequence

from compilewatch.report.document import Block, Code, CodePair, Facts, Section, Table
from compilewatch.report.rows import as_table, printable


def as_text(sections: Sequence[Section]) -> str:
    return "\n".join(_section(section) for section in sections)


def _section(section: Section) -> str:
    title = printable(section.title or "")
    heading = f"{title}\n{'-' * len(title)}\n" if title else ""
    return heading + "\n".join(_block(block) for block in section.blocks)


def _block(block: Block) -> str:
    match block:
        case Table():
            return as_table(block.columns, block.rows)
        case Facts():
            return _facts(block)
        case CodePair():
            return _block(block.as_diff())
        case Code():
            return "".join(printable(line) + "\n" for line in block.text.splitlines())
    return printable(block) + "\n"


def _facts(facts: Facts) -> str:
    values = {label: value for label, value in {**facts.values, "run": facts.command}.items() if value}
    width = max(map(len, values), default=0)
    lines, indent = ([printable(facts.title)], "  ") if facts.title else ([], "")
    for label, value in values.items():
        for number, line in enumerate(value.splitlines()):
            lines.append(f"{indent}{printable(label) if number == 0 else '':{width}}  {printable(line)}".rstrip())
    # Code is not indented, so that it can be pasted.
    return "".join(line + "\n" for line in lines) + (f"\n{_block(facts.code)}" if facts.code else "")
