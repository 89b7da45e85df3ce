"""Read Dynamo's counters, and record its graph breaks, skipped frames and recompiles."""

import contextlib
import inspect
import logging
import os
import re
import sys
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from traceback import FrameSummary
from types import CodeType, FunctionType
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from torch._dynamo import OptimizedModule, compiled_autograd, config, convert_frame, exc, output_graph, utils
from torch._dynamo.eval_frame import innermost_fn
from torch._dynamo.symbolic_convert import InstructionTranslatorBase

from compilewatch.engine.internals.guards import FailedGuard, following_guards

COMPILING_LABEL = "compilewatch: compiling"  # marks Dynamo's own work in a profile


class Callee(NamedTuple):
    """A function, or the class of a module, that Dynamo was about to call."""

    name: str
    module: str | None


@dataclass(frozen=True)
class TraceEvent:
    """A graph break, a skipped frame or a recompile, with its stack."""

    message: str  # that of a break starts with a line that is its `gb_type`, torch's name for its kind
    callers: list[FrameSummary]  # the running frames above the one that Dynamo was tracing
    traced: list[FrameSummary]  # the frames that it was tracing, innermost last
    seconds: float = 0  # of a recompile, or of the tracing that a break made Dynamo throw away
    callees: dict[tuple[str, int | None], Callee] = field(default_factory=dict)  # by the file and line of the call
    guard: FailedGuard | None = None
    is_static: bool = False  # whether Dynamo was told to make no size dynamic

    @property
    def compiled_callers(self) -> list[FrameSummary]:
        """The callers that are inside the outermost compiled function."""
        entries = (index for index, frame in enumerate(self.callers) if frame.name == "compile_wrapper")
        return self.callers[next(entries, len(self.callers)) :]


@dataclass
class TraceEvents:
    breaks: list[TraceEvent] = field(default_factory=list)
    skipped_frames: list[TraceEvent] = field(default_factory=list)
    recompiles: list[TraceEvent] = field(default_factory=list)
    end_of_graph: TraceEvent | None = None  # the break in which the latest graph ends, if it does


def counts() -> Counter[str]:
    """Return Dynamo's running totals for this process."""
    stats, autograd = utils.counters["stats"], utils.counters["compiled_autograd"]
    return Counter(
        calls_captured=stats["calls_captured"],
        unique_graphs=stats["unique_graphs"],
        autograd_captures=autograd["captures"],
        autograd_compiles=autograd["compiles"],
        frames=utils.counters["frames"]["total"],
    )


def graph_break_count() -> int:
    return int(utils.counters["graph_break"].total() + utils.counters["unimplemented"].total())


def next_autograd_node() -> int:
    """Return autograd's next sequence number, by which the profiler links a backward function to its operator."""
    return int(torch.autograd._get_sequence_nr())  # type: ignore[attr-defined]


def graph_break_counts() -> Counter[str]:
    """Return how often Dynamo has broken a graph in this process, by reason."""
    return utils.counters["graph_break"]


def enable_compiled_autograd(compiler: Callable[[Any], Any]) -> contextlib.AbstractContextManager[None]:
    return compiled_autograd._enable(compiler)


@contextlib.contextmanager
def record_events() -> Iterator[TraceEvents]:
    """Collect events by patching Dynamo. Its own counters miss data-dependent branches, and have no source lines."""
    events = TraceEvents()
    last_error: list[Any] = []
    callees: dict[tuple[str, int | None], Callee] = {}  # of the frame that is being compiled
    failed: list[FailedGuard] = []
    compiled_for: dict[CodeType, set[object]] = defaultdict(set)
    tracing_since = time.perf_counter()
    init_error, compile_frame = exc.Unsupported.__init__, convert_frame._compile
    end_graph = output_graph.OutputGraph.compile_subgraph

    def on_unsupported(error: Any, *args: Any, **kwargs: Any) -> None:
        init_error(error, *args, **kwargs)
        callees.update(_callees())
        last_error[:] = [error]

    def on_graph_end(graph: Any, translator: Any, reason: Any, *args: Any, **kwargs: Any) -> Any:
        events.end_of_graph = None
        if reason.graph_break and reason.reason != "return_value":
            if reason.reason.startswith("generic_jump"):
                event = _event("Data-dependent branching", reason.user_stack)
            elif last_error and re.fullmatch(r"[a-z_]+", reason.reason):  # a tag such as step_unsupported
                event = _event_of(last_error[0])
            else:
                event = _event(reason.reason, reason.user_stack)
            # Dynamo traces up to a break twice, and the first time is lost.
            seconds = (time.perf_counter() - tracing_since) / 2
            events.end_of_graph = replace(event, seconds=seconds, callees=dict(callees))
            events.breaks.append(events.end_of_graph)
        return end_graph(graph, translator, reason, *args, **kwargs)

    def on_frame(code: CodeType, *args: Any, **kwargs: Any) -> Any:
        nonlocal tracing_since
        start = [FrameSummary(code.co_filename, code.co_firstlineno, code.co_name)]
        started = tracing_since = time.perf_counter()
        earlier = len(failed)
        callees.clear()
        try:
            with torch.profiler.record_function(COMPILING_LABEL):
                return compile_frame(code, *args, **kwargs)
        except (exc.Unsupported, exc.UserError) as error:
            cause = replace(_event_of(error), callees=dict(callees))
            events.skipped_frames.append(_event(cause.message, start, seconds=time.perf_counter() - started))
            if cause.traced:
                events.breaks.append(cause)
            raise
        finally:
            if failed[earlier:]:
                guard = _to_blame(failed[earlier:], compiled_for[code])
                is_static = config.assume_static_by_default and not config.automatic_dynamic_shapes
                seconds = time.perf_counter() - started
                events.recompiles.append(_event(guard.text, start, seconds=seconds, guard=guard, is_static=is_static))
                del failed[earlier:]

    with (
        patch.object(exc.Unsupported, "__init__", on_unsupported),
        patch.object(output_graph.OutputGraph, "compile_subgraph", on_graph_end),
        patch.object(convert_frame, "_compile", on_frame),
        following_guards(failed.append),
    ):
        yield events


def _to_blame(failed: list[FailedGuard], compiled_for: set[object]) -> FailedGuard:
    """Choose among the failures of a frame's earlier compiles, of which the one used last comes first.

    A return to a value that the frame has been compiled for, as from eval() to train(), does not explain a recompile.
    """

    def case(guard: FailedGuard, value: str | None) -> object:
        return guard.source, guard.part, guard.dimension, value

    def is_a_return(guard: FailedGuard) -> bool:
        return (guard.now is not None or guard.kind == "GLOBAL_STATE") and case(guard, guard.now) in compiled_for

    guard = next((each for each in failed if not is_a_return(each)), failed[0])
    compiled_for |= {case(guard, guard.was), case(guard, guard.now)}
    return guard


def _callees() -> dict[tuple[str, int | None], Callee]:
    """Return what each frame that Dynamo is tracing is calling. Only Dynamo's own stack has that."""
    callees: dict[tuple[str, int | None], Callee] = {}
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code is InstructionTranslatorBase.call_function.__code__:
            with contextlib.suppress(Exception):  # it is only a name
                translator, variable = frame.f_locals["self"], frame.f_locals["fn"]
                if callee := _callee_of(variable.unwrap(), translator.output):
                    callees.setdefault((translator.f_code.co_filename, translator.lineno), callee)
    return callees


def _callee_of(variable: Any, output: Any) -> Callee | None:
    fields = vars(variable)
    if "obj" in fields and isinstance(method := fields.get("name") or fields.get("method_name"), str):
        owner = type(fields["obj"].value) if "value" in vars(fields["obj"]) else fields["obj"].python_type()
        return Callee(f"{owner.__name__}.{method}", owner.__module__)
    if "im_func" in fields:
        return _callee_of(fields["im_func"], output)
    target = next((fields[name] for name in ("fn", "_fn", "value") if callable(fields.get(name))), None)
    if target is None and variable.source:
        source = variable.source.name  # a method in older releases
        target = eval(source() if callable(source) else source, {"L": output.local_scope, "G": output.global_scope})
    if not callable(target):
        return None
    named = target if inspect.isroutine(target) or inspect.isclass(target) else type(target)
    return Callee(named.__qualname__, getattr(named, "__module__", None))


@contextlib.contextmanager
def captured_graphs() -> Iterator[list[str]]:
    """Collect the code of each graph that Dynamo hands to a backend, with that of its subgraphs."""
    graphs: list[str] = []
    call_backend = output_graph.OutputGraph.call_user_compiler

    def on_graph(output: Any, graph: torch.fx.GraphModule, *args: Any, **kwargs: Any) -> Any:
        graphs.append("".join(each.code for each in graph.modules() if isinstance(each, torch.fx.GraphModule)))
        return call_backend(output, graph, *args, **kwargs)

    with patch.object(output_graph.OutputGraph, "call_user_compiler", on_graph):
        yield graphs


def _event_of(error: BaseException) -> TraceEvent:
    """Return the event for the innermost error. Dynamo wraps a break that it cannot resume from, as in a loop."""
    while isinstance(error.__cause__, exc.Unsupported):
        error = error.__cause__
    return _event(getattr(error, "msg", str(error)), getattr(error, "real_stack", None) or [])


def _event(message: str, traced: list[FrameSummary], **fields: Any) -> TraceEvent:
    return TraceEvent(message, list(traceback.extract_stack()), list(traced), **fields)


def without_empty_trace_records() -> contextlib.AbstractContextManager[Any]:
    """Keep TORCH_TRACE's records from other handlers. pytest would print them as hundreds of empty lines."""
    return patch.object(logging.getLogger("torch.__trace"), "disabled", "TORCH_TRACE" not in os.environ)


def without_compiling(function: Any) -> Any:
    """Return the function or the module itself, if this is what torch.compile has made of one."""
    if isinstance(function, OptimizedModule):
        return function._orig_mod
    return innermost_fn(function) if isinstance(function, FunctionType) else function
