"""Count the operators of one step, inside and outside captured graphs.

The graphs run eagerly, so the counts and times are those of the model as written, before any decomposition.
"""

import contextlib
import hashlib
import math
from collections.abc import Iterator
from typing import Any

import torch

from compilewatch.engine.devices import Device
from compilewatch.engine.internals import dynamo
from compilewatch.engine.internals.profiler import BACKWARD_LABEL, backward_node, labelled_broadcasts
from compilewatch.engine.ranks import rank_count
from compilewatch.engine.tensors import Function

_CAPTURED_LABEL = "compilewatch: captured"
_BROADCAST_LABEL = "compilewatch: broadcast"
_PARALLEL_LABELS = (_BROADCAST_LABEL, "_DDPSink", "torch.distributed.ddp", "FSDP::")


class MarkingBackend:
    """A torch.compile backend that runs each graph unchanged, inside a range that the profiler records."""

    __name__ = "marking"

    def __init__(self) -> None:
        self.calls: list[tuple[int, range]] = []  # the graph's id, and the autograd nodes that the call created
        self.graph_hashes: list[str] = []

    def __call__(self, graph: torch.fx.GraphModule, example_inputs: object) -> Function:
        self.graph_hashes.append(hashlib.sha256(graph.code.encode()).hexdigest())

        def marked(*args: Any) -> Any:
            first_node = dynamo.next_autograd_node()
            with torch.profiler.record_function(_CAPTURED_LABEL):
                outputs = graph(*args)
            self.calls.append((id(graph), range(first_node, dynamo.next_autograd_node())))
            return outputs

        return marked


def count_operators(step: Function, backend: MarkingBackend, device: Device) -> dict[str, Any]:
    """Profile one step, and return the fields of `Coverage` that count graphs and operators."""
    backend.calls.clear()
    with labelled_broadcasts(_BROADCAST_LABEL) if rank_count() > 1 else contextlib.nullcontext():
        events = device.profile(step).events() or []
    captured_nodes = {node for _, nodes in backend.calls for node in nodes}

    def is_captured_range(event: Any) -> bool:
        is_backward = event.name.startswith(BACKWARD_LABEL)
        return bool(event.name == _CAPTURED_LABEL or (is_backward and backward_node(event) in captured_nodes))

    def microseconds(operators: list[Any]) -> Any:
        return sum(each.device_time_total if device.is_accelerator else each.cpu_time_total for each in operators)

    total = [each for each in events if each.name.startswith("aten::") and not any(map(_is_overhead, _ancestors(each)))]
    total = _without_communication(total, events) if rank_count() > 1 else total
    captured = [each for each in total if any(map(is_captured_range, _ancestors(each)))]
    return {
        "graphs": len({graph for graph, _ in backend.calls}),
        "graph_calls": len(backend.calls),
        "captured_ops": len(captured),
        "total_ops": len(total),
        "captured_us": microseconds(captured),
        "total_us": microseconds(total),
    }


def _without_communication(operators: list[Any], events: list[Any]) -> list[Any]:
    """Leave out the operators of DDP and FSDP themselves.

    Two kinds have no label: those that DDP runs after the backward pass, and those on gloo's own threads.
    """
    backward_starts = [each.time_range.start for each in events if each.name.startswith(BACKWARD_LABEL)]
    model_threads = {each.thread for each in events if each.name.startswith((_CAPTURED_LABEL, BACKWARD_LABEL))}
    return [
        each
        for each in operators
        if each.thread in model_threads
        if not any(ancestor.name.startswith(_PARALLEL_LABELS) for ancestor in _ancestors(each))
        if each.cpu_parent or each.time_range.start < min(backward_starts, default=math.inf)
    ]


def _ancestors(event: Any) -> Iterator[Any]:
    while event := event.cpu_parent:
        yield event


def _is_overhead(event: Any) -> bool:
    """Return whether operators inside this event are not the model's own.

    That holds inside another operator, during Dynamo's tracing, and while autograd stores a gradient.
    """
    return bool(event.name.startswith(("aten::", dynamo.COMPILING_LABEL)) or "AccumulateGrad" in event.name)
