"""What is embedded in the page beside its markup: styles, scripts and compressed data."""

import base64
import gzip
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path

_ASSETS = files("compilewatch.report.html") / "assets"
_SCRIPTS = ("data", "elements", "plot", "history", "charts", "tables", "compare", "copy", "router")


@dataclass(frozen=True)
class Script:
    content: str
    digest: str  # by which the page's content security policy lets it run, and nothing else


def style() -> str:
    return (_ASSETS / "report.css").read_text("utf-8")


def script() -> Script:
    source = "\n".join((_ASSETS / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    return Script(source, _digest(source))


@cache
def chart_library() -> Script:
    """BokehJS, packed. The page unpacks it when the first chart scrolls into view."""
    package = distribution("bokeh")  # found without importing it, which is slow
    paths = [package.locate_file(f"bokeh/server/static/js/{name}.min.js") for name in ("bokeh", "bokeh-api")]
    source = "\n".join(Path(str(path)).read_text("utf-8") for path in paths)
    return Script(_pack(source), _digest(source))


def packed(documents: Mapping[str, str]) -> dict[str, str]:
    """Each on its own, so that opening the page unpacks only what is on screen."""
    return {name: _pack(text) for name, text in documents.items()}


def _pack(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()


def _digest(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
