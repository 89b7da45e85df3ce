"""Tell from the names in the code that made a call whether it depends on a difference that harms few programs."""

import sys
import traceback
from collections.abc import Iterator

from compilewatch.engine.origins import Origin, origin_of_file


def handles_only(in_eager: Exception, real: Exception) -> str | None:
    """Return the class by which it would catch eager's exception, if the real one gets past that handler."""
    expected, actual = ({each.__name__ for each in type(error).__mro__[:-1]} for error in (in_eager, real))
    for names in _names_of_callers():
        if handled := (actual | expected).intersection(names):
            return None if handled & actual else min(handled)
    return None


def reads_in_memory_order() -> bool:
    """Return whether it may get other values from a tensor with other strides. Most uses would raise instead."""
    return any("as_strided" in names for names in _names_of_callers())


def _names_of_callers() -> Iterator[tuple[str, ...]]:
    callers = (frame.f_code for frame, _ in traceback.walk_stack(sys._getframe()))
    return (code.co_names for code in callers if origin_of_file(code.co_filename) is Origin.USER)
