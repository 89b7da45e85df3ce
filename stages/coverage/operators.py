"""Count the operators of one step, inside and outside captured graphs.

The graphs run eagerly, so the counts and times are those of the model as written, before any decomposition.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile, record_function

from compilewatch.stages.internals import dynamo

_CAPTURED = "compilewatch: captured"
_BACKWARD = "autograd::engine::evaluate_function"


class MarkingBackend:
    """Runs each graph as it is, inside a range that the profiler shows."""

    __name__ = "marking"

    def __init__(self) -> None:
        self.calls: list[tuple[int, range]] = []  # the graph, and the autograd nodes that the call made

    def __call__(self, graph: torch.fx.GraphModule, example_inputs: object) -> Callable[..., Any]:
        def marked(*args: Any) -> Any:
            first = dynamo.next_autograd_node()
            with record_function(_CAPTURED):
                outputs = graph(*args)
            self.calls.append((id(graph), range(first, dynamo.next_autograd_node())))
            return outputs

        return marked


@dataclass
class Operators:
    graphs: int
    graph_calls: int
    captured_ops: int = 0
    total_ops: int = 0
    captured_us: float = 0
    total_us: float = 0


def count_operators(step: Callable[[], object], backend: MarkingBackend, device: str) -> Operators:
    backend.calls.clear()
    on_gpu = device == "cuda"
    with profile(activities=[ProfilerActivity.CPU, *([ProfilerActivity.CUDA] if on_gpu else [])]) as profiler:
        step()
        if on_gpu:
            torch.cuda.synchronize()
    captured_nodes = {node for _, nodes in backend.calls for node in nodes}
    counted = Operators(len({graph for graph, _ in backend.calls}), len(backend.calls))
    for event in profiler.events() or []:
        if not event.name.startswith("aten::") or any(map(_hides_its_operators, _ancestors(event))):
            continue
        captured = any(
            above.name == _CAPTURED or (above.name.startswith(_BACKWARD) and above.sequence_nr in captured_nodes)
            for above in _ancestors(event)
        )
        microseconds = event.device_time_total if on_gpu else event.cpu_time_total
        counted.total_ops += 1
        counted.total_us += microseconds
        counted.captured_ops += captured
        counted.captured_us += microseconds * captured
    return counted


def _ancestors(event: Any) -> Iterator[Any]:
    while event := event.cpu_parent:
        yield event


def _hides_its_operators(event: Any) -> bool:
    """Another operator's insides, Dynamo's tracing, and autograd storing a gradient are not the model's work."""
    return bool(event.name.startswith("aten::") or event.name == dynamo.COMPILING or "AccumulateGrad" in event.name)
