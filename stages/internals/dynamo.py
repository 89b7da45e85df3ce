"""What Dynamo captured, gave up on and compiled again."""

import contextlib
import re
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from traceback import FrameSummary
from types import CodeType
from typing import Any
from unittest.mock import patch

import torch
from torch._dynamo import compiled_autograd, convert_frame, exc, output_graph, utils

COMPILING = "compilewatch: compiling"


@dataclass(frozen=True)
class Event:
    message: str
    callers: list[FrameSummary]  # the running frames above the one that Dynamo was tracing
    traced: list[FrameSummary]


@dataclass
class Events:
    breaks: list[Event] = field(default_factory=list)
    skipped_frames: list[Event] = field(default_factory=list)
    recompiles: list[Event] = field(default_factory=list)


def counts() -> Counter[str]:
    stats, autograd = utils.counters["stats"], utils.counters["compiled_autograd"]
    return Counter(
        calls_captured=stats["calls_captured"],
        unique_graphs=stats["unique_graphs"],
        autograd_captures=autograd["captures"],
        autograd_compiles=autograd["compiles"],
        frames=utils.counters["frames"]["total"],
    )


def next_autograd_node() -> int:
    """The number by which the profiler ties a backward function to the forward operator that made it."""
    return int(torch.autograd._get_sequence_nr())  # type: ignore[attr-defined]


def compiling_backward(compiler: Callable[[Any], Any]) -> contextlib.AbstractContextManager[None]:
    enabled: contextlib.AbstractContextManager[None] = compiled_autograd._enable(compiler)
    return enabled


@contextlib.contextmanager
def watching() -> Iterator[Events]:
    """Dynamo's counters miss branches on data and hold no places, so listen where it acts."""
    events = Events()
    raised: list[Any] = []
    note, end_graph, compile_frame = (
        exc.Unsupported.__init__,
        output_graph.OutputGraph.compile_subgraph,
        convert_frame._compile,
    )

    def on_unsupported(error: Any, *args: Any, **kwargs: Any) -> None:
        note(error, *args, **kwargs)
        raised[:] = [error]

    def on_graph_end(graph: Any, translator: Any, reason: Any, *args: Any, **kwargs: Any) -> Any:
        if reason.graph_break and reason.reason != "return_value":
            if reason.reason.startswith("generic_jump"):
                events.breaks.append(_event("Data-dependent branching", reason.user_stack))
            elif raised and re.fullmatch(r"[a-z_]+", reason.reason):  # a tag such as step_unsupported
                events.breaks.append(_event_of(raised[0]))
            else:
                events.breaks.append(_event(reason.reason, reason.user_stack))
        return end_graph(graph, translator, reason, *args, **kwargs)

    def on_frame(code: CodeType, *args: Any, **kwargs: Any) -> Any:
        start = [FrameSummary(code.co_filename, code.co_firstlineno, code.co_name)]
        known = {failed: len(guards) for failed, guards in utils.guard_failures.items()}
        try:
            with torch.profiler.record_function(COMPILING):
                return compile_frame(code, *args, **kwargs)
        except (exc.Unsupported, exc.UserError) as error:
            cause = _event_of(error)
            events.skipped_frames.append(_event(cause.message, start))
            if cause.traced:
                events.breaks.append(cause)
            raise
        finally:
            failed = [guard for each, guards in utils.guard_failures.items() for guard in guards[known.get(each, 0) :]]
            if failed:
                events.recompiles.append(_event(re.sub(r"^\S*\d+/\d+: ", "", str(failed[0])), start))

    with (
        patch.object(exc.Unsupported, "__init__", on_unsupported),
        patch.object(output_graph.OutputGraph, "compile_subgraph", on_graph_end),
        patch.object(convert_frame, "_compile", on_frame),
    ):
        yield events


def _event_of(error: BaseException) -> Event:
    """Dynamo wraps a break that it cannot resume from, as in a loop. The inner error has the reason."""
    while isinstance(error.__cause__, exc.Unsupported):
        error = error.__cause__
    return _event(getattr(error, "msg", str(error)), getattr(error, "real_stack", None) or [])


def _event(message: str, traced: list[FrameSummary]) -> Event:
    return Event(message, list(traceback.extract_stack()), list(traced))
