"""Render each generated page from the template of the same name."""

import re
from collections.abc import Callable
from pathlib import Path

import jinja2

from docs.generate.commands import read_commands
from docs.generate.config_keys import read_tables
from docs.generate.views import read_views

DOCS = Path(__file__).parents[1]
PAGES: dict[str, Callable[[], object]] = {
    "commands.md": read_commands,
    "config-keys.md": read_tables,
    "views.md": read_views,
}


def render(page: str) -> str:
    """Return the text that a page should have."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"linked": _linked, "cell": _cell}
    return templates.get_template(f"{page}.j2").render(content=PAGES[page]()).rstrip() + "\n"


def _linked(text: str) -> str:
    """Turn each mention of a page, such as docs/measurements.md, into a link."""
    return re.sub(r"\bdocs/([\w/-]+\.md)", r"[\1](\1)", text)


def _cell(text: str) -> str:
    """Return the text in a form that fits in one cell of a Markdown table."""
    return " ".join(_linked(text).split()).replace("|", r"\|")
