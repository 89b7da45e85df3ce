"""Read Dynamo's counters, and record its graph breaks, skipped frames and recompiles."""

import contextlib
import re
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from traceback import FrameSummary
from types import CodeType, FunctionType
from typing import Any
from unittest.mock import patch

import torch
from torch._dynamo import OptimizedModule, compiled_autograd, convert_frame, exc, output_graph, utils
from torch._dynamo.eval_frame import innermost_fn

COMPILING_LABEL = "compilewatch: compiling"  # marks Dynamo's own work in a profile


@dataclass(frozen=True)
class TraceEvent:
    """A graph break, a skipped frame or a recompile, with its stack."""

    message: str
    callers: list[FrameSummary]  # the running frames above the one that Dynamo was tracing
    traced: list[FrameSummary]  # the frames that it was tracing, innermost last


@dataclass
class TraceEvents:
    breaks: list[TraceEvent] = field(default_factory=list)
    skipped_frames: list[TraceEvent] = field(default_factory=list)
    recompiles: list[TraceEvent] = field(default_factory=list)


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
    init_error, compile_frame = exc.Unsupported.__init__, convert_frame._compile
    end_graph = output_graph.OutputGraph.compile_subgraph

    def on_unsupported(error: Any, *args: Any, **kwargs: Any) -> None:
        init_error(error, *args, **kwargs)
        last_error[:] = [error]

    def on_graph_end(graph: Any, translator: Any, reason: Any, *args: Any, **kwargs: Any) -> Any:
        if reason.graph_break and reason.reason != "return_value":
            if reason.reason.startswith("generic_jump"):
                events.breaks.append(_event("Data-dependent branching", reason.user_stack))
            elif last_error and re.fullmatch(r"[a-z_]+", reason.reason):  # a tag such as step_unsupported
                events.breaks.append(_event_of(last_error[0]))
            else:
                events.breaks.append(_event(reason.reason, reason.user_stack))
        return end_graph(graph, translator, reason, *args, **kwargs)

    def on_frame(code: CodeType, *args: Any, **kwargs: Any) -> Any:
        start = [FrameSummary(code.co_filename, code.co_firstlineno, code.co_name)]
        seen = {failed: len(guards) for failed, guards in utils.guard_failures.items()}
        try:
            with torch.profiler.record_function(COMPILING_LABEL):
                return compile_frame(code, *args, **kwargs)
        except (exc.Unsupported, exc.UserError) as error:
            cause = _event_of(error)
            events.skipped_frames.append(_event(cause.message, start))
            if cause.traced:
                events.breaks.append(cause)
            raise
        finally:
            failed = [guard for each, guards in utils.guard_failures.items() for guard in guards[seen.get(each, 0) :]]
            if failed:
                events.recompiles.append(_event(re.sub(r"^\S*\d+/\d+: ", "", str(failed[0])), start))

    with (
        patch.object(exc.Unsupported, "__init__", on_unsupported),
        patch.object(output_graph.OutputGraph, "compile_subgraph", on_graph_end),
        patch.object(convert_frame, "_compile", on_frame),
    ):
        yield events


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


def _event(message: str, traced: list[FrameSummary]) -> TraceEvent:
    return TraceEvent(message, list(traceback.extract_stack()), list(traced))


def without_compiling(function: Any) -> Any:
    """Return the function or the module itself, if this is what torch.compile has made of one."""
    if isinstance(function, OptimizedModule):
        return function._orig_mod
    return innermost_fn(function) if isinstance(function, FunctionType) else function
