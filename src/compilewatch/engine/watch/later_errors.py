"""Notice when the program dies of a way in which a compiled result differs from eager's, though its values are right.

Such a difference harms no program that leaves the result alone. The others fail outside any compiled call, where the
error would look like their own.
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from compilewatch.engine.internals import autograd
from compilewatch.engine.internals.tensor_kinds import has_plain_storage
from compilewatch.engine.process.phases import describe_error
from compilewatch.engine.watch.functions import Finding, WatchedCall
from compilewatch.engine.watch.reporter import Reporter


class _Restriction(NamedTuple):
    """Something that torch refuses to do with some tensors."""

    action: str
    applies_to: Callable[[Any], bool]
    explains: Callable[[BaseException], bool]


def _is_strided(value: Any) -> bool:
    return has_plain_storage(value) and not value.is_contiguous()


def _is_about_strides(error: BaseException) -> bool:
    return any(text in str(error) for text in ("size and stride", "contiguous", "a single memory location"))


_RESTRICTIONS = (
    # A compiled graph is a custom autograd function, so a view that it returns is frozen.
    _Restriction("changing its result in place", autograd.is_frozen_view, autograd.is_about_a_compiled_view),
    _Restriction("using its result as a contiguous tensor", _is_strided, _is_about_strides),
)
Restricted = set[_Restriction]
_latest: dict[_Restriction, WatchedCall] = {}  # the last checked call with such a result


def restricted_among(outputs: dict[str, Any]) -> Restricted:
    return {each for each in _RESTRICTIONS if any(map(each.applies_to, outputs.values()))}


def note(call: WatchedCall, in_eager: Restricted, outputs: dict[str, Any]) -> None:
    """Remember the call if it alone has such a result. If eager has one too, the program may be at fault."""
    _latest.update(dict.fromkeys(restricted_among(outputs), call))
    for restriction in in_eager:
        _latest.pop(restriction, None)


def report_at_exit(reporter: Reporter) -> None:
    if error := getattr(sys, "last_value", None):  # the exception that ended the program
        for restriction in [each for each in _latest if each.explains(error)]:
            detail = f"{restriction.action}, which eager allows, raises {describe_error(error)}"
            reporter.report(_latest.pop(restriction), Finding("error", type(error), detail))
