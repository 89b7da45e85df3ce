"""What is known about each of the program's compiled functions."""

import inspect
import sys
import traceback
from collections import Counter
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from compilewatch.engine.internals import interception
from compilewatch.engine.origins import Origin, origin_of_file
from compilewatch.engine.tensors import Function
from compilewatch.engine.watch.sampling import Sampler

Place = tuple[str, str | None, int | None]  # a name, a file and a line


@dataclass(eq=False)
class CompiledFunction:
    """A function or a class of module that the program compiled. All instances of a module count as one."""

    place: Place
    settings: dict[str, Any]  # torch.compile's arguments
    calls: int = 0
    sampler: Sampler = field(default_factory=Sampler)
    over_limit: set[CodeType] = field(default_factory=set)  # its frames that have hit the recompile limit
    proven_draws: set[object] = field(default_factory=set)  # the signatures; see `CallCheck.judge_results`
    reported: Counter[object] = field(default_factory=Counter)  # findings so far, by kind and tensor
    waiting_for_backward: Any = None  # the latest check, until the program's backward pass reaches it


def place_of(original: Function) -> Place:
    """Return a function's name and definition or, for a library's function, the user's line that compiled it."""
    module = interception.module_of(original)
    function = inspect.unwrap(original if module is None else type(module).forward)
    name = getattr(function, "__qualname__", type(function).__name__) if module is None else type(module).__name__
    name, code = name.rpartition("<locals>.")[2], getattr(function, "__code__", None)
    definition = (code.co_filename, code.co_firstlineno) if code else (None, None)
    callers = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(sys._getframe())]
    own = (each for each in (definition, *callers) if each[0] and origin_of_file(each[0]) is Origin.USER)
    file, line = next(own, definition)
    return name, file, line
