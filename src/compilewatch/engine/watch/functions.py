"""What is known about each of the program's compiled functions, their graphs and their calls."""

import inspect
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, Literal

from compilewatch.contract.program_runs import Place
from compilewatch.engine.internals import interception
from compilewatch.engine.internals.captured import CapturedGraph
from compilewatch.engine.internals.inductor_draws import GraphDraws
from compilewatch.engine.origins import Origin, origin_of_file
from compilewatch.engine.replay.recording import Needs, Recording
from compilewatch.engine.replay.refusal import CannotCheck
from compilewatch.engine.tensors import Function
from compilewatch.engine.watch.break_clock import BreakClock
from compilewatch.engine.watch.sampling import Backoff, CallSeries
from compilewatch.engine.watch.state_changes import StateChanges


@dataclass(eq=False)
class WatchedFunction:
    """A function or a class of module that the program compiled. All instances of a module count as one."""

    place: Place
    settings: dict[str, Any]  # torch.compile's arguments
    calls: int = 0
    over_limit: set[CodeType] = field(default_factory=set)  # its frames that have hit the recompile limit
    reported: set[object] = field(default_factory=set)  # the tensors and exception types that have been reported
    needs: Needs = field(default_factory=Needs)
    replays: Backoff = field(default_factory=Backoff)
    gradient_replays: Backoff = field(default_factory=Backoff)
    state: StateChanges = field(default_factory=StateChanges)
    usual_draws: dict[CallSeries, list[GraphDraws]] = field(default_factory=dict)  # those of the latest replayed call
    leaves_graphs: bool = False  # whether it has a graph break, or a frame that Dynamo left to eager
    has_replayed: bool = False  # True once a replay has agreed with a real call
    needs_graph_checks: bool = False  # True while a wrong call could not be saved, and its graph is wanted instead
    has_cached_code: bool = False  # whether the compiler's cache on the disk has served one of its graphs
    replays_gradients: bool = False  # True while its replays check its gradients too


@dataclass(eq=False)
class GraphProgress:
    """How far one compiled graph has been checked, as part of one function."""

    calls: int = 0
    reached: set[str] = field(default_factory=set)  # the counters that it has added to; see `Counts`
    attempts: Backoff = field(default_factory=Backoff)
    gradient_attempts: Backoff = field(default_factory=Backoff)
    has_gradients: bool = False  # whether a backward pass could go through it
    is_gradient_overdue: bool = False  # a backward pass has gone through it unchecked


@dataclass(frozen=True)
class Finding:
    """A wrong result or an exception, on its way to the log."""

    kind: Literal["mismatch", "error"]
    subject: object  # the tensor's path or the exception's type; each is reported once
    detail: str
    recording: Recording | None = None
    graph: CapturedGraph | None = None  # None if the function's own Python was replayed
    trains: bool = False
    gradients: dict[str, Any] | None = None  # for a fault of the backward pass: what the program sent into the results
    is_about_python: bool = False  # whether a value other than a tensor is wrong, which no cached kernel explains


@dataclass(eq=False)
class WatchedCall:
    """One call of a compiled function. It lasts until its backward pass, if that is to be checked."""

    function: WatchedFunction
    number: int
    series: CallSeries
    number_in_series: int
    is_required: bool = False  # whether it is checked whatever the budget
    is_chosen: bool = False
    is_replayed: bool = False
    is_running: bool = True
    has_compiled: bool = False
    after_compile: Callable[[], None] | None = None  # only while the real call runs
    graphs: dict[GraphProgress, CodeType | None] = field(default_factory=dict)  # those that ran, and their frames' code
    draws: list[GraphDraws] = field(default_factory=list)  # of those that drew Inductor's random numbers
    has_unknown_draws: bool = False
    keeps_stream: bool = True  # whether each of its graphs takes as many random numbers as in eager
    has_checked_a_graph: bool = False
    graph_refusal: CannotCheck | None = None
    eager_error: Exception | None = None  # what the replay raised
    findings: list[Finding] = field(default_factory=list)  # not yet logged
    is_timed: bool = False
    own_seconds: float = 0  # if it is timed: what the checks of its graphs have added to it
    counted: set[str] = field(default_factory=set)  # the counters that it has added to
    outside_graphs: BreakClock = field(default_factory=BreakClock)


def place_of(original: Function) -> Place:
    """Return a function's name and definition or, for a library's function, the user's line that compiled it."""
    module = interception.module_of(original)
    function = inspect.unwrap(original if module is None else type(module).forward)
    name = getattr(function, "__qualname__", type(function).__name__) if module is None else type(module).__name__
    name, code = name.rpartition("<locals>.")[2], getattr(function, "__code__", None)
    return own_place(name, (code.co_filename, code.co_firstlineno) if code else (None, None))


def own_place(name: str, definition: tuple[str | None, int | None] = (None, None)) -> Place:
    """Return the definition if it is in the user's own code, or else the user's line that is running."""
    callers = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(sys._getframe())]
    own = (each for each in (definition, *callers) if each[0] and origin_of_file(each[0]) is Origin.USER)
    file, line = next(own, definition)
    return name, file, line
