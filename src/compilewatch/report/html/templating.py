"""The template engine, in which every value is text unless a template says otherwise."""

import math
from functools import cache
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from compilewatch.report import wording
from compilewatch.report.document import Code, Facts, Table
from compilewatch.report.html import captions
from compilewatch.report.regressions import finding_facts
from compilewatch.report.rows import printable
from compilewatch.report.wording import label


def render(template: str, **values: object) -> str:
    return _engine().get_template(f"{template}.html.j2").render(values)


@cache
def _engine() -> Environment:
    engine = Environment(
        loader=PackageLoader("compilewatch.report.html"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    engine.globals["link"] = _link
    engine.filters |= captions.FILTERS | {
        "label": label,
        "counted": wording.counted,
        "change_interval": wording.interval,
        "facts": finding_facts,
        "logarithm": math.log1p,
        "case_ids": lambda rows: {row["case_id"] for row in rows},
    }
    engine.tests |= {
        "table": lambda block: isinstance(block, Table),
        "facts": lambda block: isinstance(block, Facts),
        "code": lambda block: isinstance(block, Code),
    }
    return engine


def _shown(value: object) -> object:
    if value is None:
        return ""
    if isinstance(value, str) and not isinstance(value, Markup) and not value.isprintable():
        return "\n".join(printable(line.expandtabs(4)) for line in value.split("\n"))
    return value


def _link(view: str, **parameters: str) -> str:
    return f"#{view}?{urlencode(parameters)}" if parameters else f"#{view}"
