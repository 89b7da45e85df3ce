"""Find out where each node of Dynamo's graphs came from, and keep a graph that Dynamo failed to finish."""

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from traceback import FrameSummary
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from torch._dynamo import output_graph
from torch.fx import Graph, GraphModule, Node, map_arg

_FRAMES = "compilewatch_frames"
NN_FUNCTIONS = torch._C._nn  # what many of torch.nn.functional's are in a graph
Span = tuple[int, int, int, int]  # line, column, end line and end column, as in Python's `ast`


class TracedFrame(NamedTuple):
    file: str
    line: int
    span: Span | None  # of the expression that was running
    python_module: str | None
    self_id: int | None  # the `id` of the frame's `self`, if that is an nn.Module


@dataclass
class UnfinishedGraph:
    """What Dynamo had traced when it last raised an error. The last node is often the one that it failed on."""

    graph: GraphModule | None = None
    inputs: tuple[Any, ...] = ()


@contextlib.contextmanager
def following_dynamo() -> Iterator[UnfinishedGraph]:
    """In this context, Dynamo's nodes get the frames that `frames_of` returns. Their own stack traces are only text."""
    unfinished = UnfinishedGraph()
    latest: dict[
        Any, tuple[Node, Any, Any]
    ] = {}  # by graph, with its arguments: Dynamo removes the node that it fails on
    create_node, clean_up = output_graph.SubgraphTracer.create_node, output_graph.OutputGraph.cleanup

    def create_with_frames(tracer: Any, *args: Any, **kwargs: Any) -> Node:
        node = create_node(tracer, *args, **kwargs)
        if node.op.startswith("call_"):
            node.meta[_FRAMES] = _frames(tracer.output_graph.current_tx)
            latest[tracer.graph] = node, node.args, node.kwargs
        return node

    def keep_and_clean_up(output: Any) -> None:
        placeholders = [node for node in output.graph.nodes if node.op == "placeholder"]
        if sys.exception() and not output.should_exit and all("grapharg" in node.meta for node in placeholders):
            with contextlib.suppress(Exception):  # Dynamo's own error is the one to raise
                graph = _copy_up_to(output.graph, *latest[output.graph])
                inputs = tuple(_real_input(node.meta["grapharg"].example) for node in placeholders)
                unfinished.graph, unfinished.inputs = GraphModule(dict(output.nn_modules), graph), inputs
        clean_up(output)

    with (
        patch.object(output_graph.SubgraphTracer, "create_node", create_with_frames),
        patch.object(output_graph.OutputGraph, "cleanup", keep_and_clean_up),
    ):
        yield unfinished


def frames_of(node: Node) -> list[TracedFrame]:
    """Return the frames that Dynamo was tracing when it made a node, innermost last."""
    return list(node.meta.get(_FRAMES, []))


def frames_of_error(error: BaseException) -> list[FrameSummary]:
    """Return the model's frames in which Dynamo raised an error, innermost last."""
    return list(getattr(error, "real_stack", None) or [])


def is_python_number(placeholder: Node) -> bool:
    """Return whether an input is a Python float, which Dynamo passes as a tensor and reads with `item()`."""
    return bool(getattr(placeholder.meta.get("grapharg"), "pass_arg_as_tensor", False))


def size_symbols(placeholders: list[Node]) -> dict[Node, tuple[Node, int] | None]:
    """Return the inputs that are dynamic integers, each with a tensor and a dimension that have it as their size."""
    examples = {node: node.meta.get("example_value") for node in placeholders}
    sizes = {
        str(size): (node, dim)
        for node, example in reversed(examples.items())
        if isinstance(example, torch.Tensor) and not example.is_nested
        for dim, size in enumerate(example.shape)
    }
    return {node: sizes.get(str(example)) for node, example in examples.items() if isinstance(example, torch.SymInt)}


def write_count(tensor: torch.Tensor) -> int:
    """Return a number that rises whenever the tensor is changed in place."""
    return 0 if tensor.is_inference() else int(tensor._version)


def operator_name(target: object) -> str | None:
    """Return a name such as `torch.ops.aten.erf.default` if the target is a registered operator."""
    return f"torch.ops.{target}" if isinstance(target, torch._ops.OpOverload | torch._ops.OpOverloadPacket) else None


def _copy_up_to(graph: Graph, last: Node, args: Any, kwargs: Any) -> Graph:
    """Return a copy of a graph that returns the value of `last`, which may have been removed from it."""
    copy, copies = Graph(), dict[Node, Node]()
    copy.graph_copy(graph, copies)
    if last not in copies:
        copies[last] = copy.create_node(last.op, last.target, *map_arg((args, kwargs), copies.__getitem__))
        copies[last].meta[_FRAMES] = last.meta[_FRAMES]
    copy.output([copies[last]])
    return copy


def _real_input(example: Any) -> Any:
    return example.node.hint if isinstance(example, torch.SymInt) else example


def _frames(translator: Any) -> list[TracedFrame]:
    frames = []
    while translator is not None:
        at = translator.current_instruction.positions
        span = (at.lineno, at.col_offset, at.end_lineno, at.end_col_offset) if at and None not in at else None
        owner = getattr(translator.symbolic_locals.get("self"), "value", None)
        file, line = translator.f_code.co_filename, span[0] if span else translator.lineno
        self_id = id(owner) if isinstance(owner, torch.nn.Module) else None
        frames.append(TracedFrame(file, line, span, translator.f_globals.get("__name__"), self_id))
        translator = getattr(translator, "parent", None)
    return frames[::-1]
