"""Notice when the program dies of changing a result in place, which autograd forbids only because it was compiled.

A compiled graph is a custom autograd function, so a view that it returns is frozen. That harms no program which leaves
the result alone, and the others fail outside any compiled call, where the error would look like their own.
"""

import sys
from typing import Any

from compilewatch.engine.internals import autograd
from compilewatch.engine.process.phases import describe_error
from compilewatch.engine.watch.functions import Finding, WatchedCall
from compilewatch.engine.watch.reporter import Reporter

_latest: list[WatchedCall] = []  # the last checked call with such a result, if there is one


def frozen_among(outputs: dict[str, Any]) -> set[str]:
    return {path for path, each in outputs.items() if autograd.is_frozen_view(each)}


def note(call: WatchedCall, in_eager: set[str], outputs: dict[str, Any]) -> None:
    """Remember the call if it alone has frozen a result. If eager freezes one too, the program may be at fault."""
    if in_eager:
        _latest.clear()
    elif frozen_among(outputs):
        _latest[:] = [call]


def report_at_exit(reporter: Reporter) -> None:
    error = getattr(sys, "last_value", None)  # the exception that ended the program
    if _latest and error and autograd.is_about_a_compiled_view(error):
        detail = f"changing its result in place, which eager allows, raises {describe_error(error)}"
        reporter.report(_latest.pop(), Finding("error", type(error), detail))
