"""Keep a graph as Dynamo captured it, in a form that eager can run on any inputs."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._dynamo import compiled_autograd
from torch.fx import Graph, GraphModule, Node

from compilewatch.engine.internals import autograd, operators
from compilewatch.engine.origins import Origin, origin_of_file, origin_of_module

_MODULE_INTERNALS = re.compile(r"\._(?:modules|parameters|buffers)\['([^']*)'\]")
_VARIABLE = re.compile(r"\b[LG]\['(\w+)'\]")
_FRAME = re.compile(r'File "(.+)", line (\d+)')


class CapturedGraph:
    """A copy of a graph from Dynamo or from export. Make it before the backend runs, because backends edit their graph.

    Dynamo leaves some of the program's tensors in the graph as attributes, such as an optimizer's parameters. In the
    copy they are inputs like the others, so that it can run without touching them.
    """

    def __init__(
        self,
        module: GraphModule,
        backend: str,
        sources: dict[str, Any] | None = None,
        keep: Callable[[Any], Any] = lambda value: value,
    ) -> None:
        """`sources` says where Dynamo found the attributes, and `keep` gives what to hold of each."""
        self.backend = backend
        self.is_backward_pass = bool(compiled_autograd.in_compiled_autograd_region)
        self.changed_inputs: set[str] = set()  # as far as Dynamo saw: it misses a batch norm's running statistics
        self._names: list[str] = []
        self._lifted: list[Any] = []
        self._graph, self._subgraphs = _copy_graph(module)
        self._name_inputs(module, sources or {})
        self._lifted = [*map(keep, self._lifted)]
        targets = [node.target for node in _all_nodes(module) if node.op == "call_function"]
        self.runs_only_torch = all(map(_is_part_of_torch, targets)) and not any(map(callable, self._lifted))
        self.has_checkpoints = any(map(_is_checkpoint, targets))
        self.uses_gradients = any("accumulate_grad" in str(target) for target in targets)

    def inputs(self, args: tuple[Any, ...]) -> dict[str, Any]:
        """Return the inputs of a call by name. Compiled autograd empties the lists that it gets, so they are copied."""
        values = [list(each) if type(each) is list else each for each in args]
        return dict(zip(self._names, [*values, *self._lifted], strict=True))

    @functools.cached_property
    def module(self) -> GraphModule:
        """The graph as a module. Its arguments are the values of `inputs`."""
        return GraphModule(self._subgraphs, self._graph)

    @functools.cached_property
    def output_names(self) -> list[str]:
        """A name for each output that leads to the line that computes it."""
        [outputs] = list(self._graph.nodes)[-1].args
        names = [_describe(each) if isinstance(each, Node) else "an output" for each in outputs or ()]
        return [name if names.count(name) == 1 else f"{name} [{position}]" for position, name in enumerate(names)]

    def compile_with_eager_random(self, inputs: dict[str, Any]) -> Callable[..., Any]:
        """Compile the graph once more, so that Inductor's kernels draw eager's random numbers."""
        graph, subgraphs = _copy_graph(self.module)
        options = {"fallback_random": True}
        return torch._inductor.compile(GraphModule(subgraphs, graph), list(inputs.values()), options)  # type: ignore[no-any-return]

    def _name_inputs(self, original: GraphModule, sources: dict[str, Any]) -> None:
        for node in original.graph.find_nodes(op="placeholder"):
            self._add_input(node, getattr(node.meta.get("grapharg"), "source", None))
        inputs = self._graph.find_nodes(op="placeholder")
        with self._graph.inserting_before(inputs[-1].next if inputs else next(iter(self._graph.nodes))):
            anchor = self._graph.call_function(tuple)  # marks the end of the inputs, whichever nodes are removed
        originals = {node.name: node for node in original.graph.nodes}
        lifted: dict[str, Node] = {}
        for node in list(self._graph.nodes):
            if node.op not in ("get_attr", "call_module") or isinstance(self._subgraphs.get(node.target), GraphModule):
                continue
            if node.target not in lifted:
                self._add_input(originals[node.name], sources.get(node.target))
                self._lifted.append(self._subgraphs.pop(node.target))
                with self._graph.inserting_before(anchor):
                    lifted[node.target] = self._graph.placeholder(f"lifted_{len(lifted)}")
            if node.op == "get_attr":
                node.replace_all_uses_with(lifted[node.target])
                self._graph.erase_node(node)
            else:
                node.op, node.args, node.target = "call_method", (lifted[node.target], *node.args), "__call__"
        self._graph.erase_node(anchor)

    def _add_input(self, node: Node, source: Any) -> None:
        name = node.name if source is None else source.name() if callable(source.name) else source.name
        name = _MODULE_INTERNALS.sub(r".\1", _VARIABLE.sub(r"\1", name))
        name = re.sub(r"^fn\.", "self.", name)  # Dynamo wraps torch's own modules in a function, which calls them `fn`
        self._names.append(name if name not in self._names else f"{name} ({node.name})")
        example = node.meta.get("example_value")
        if isinstance(example, torch.Tensor) and autograd.version_of(example):
            self.changed_inputs.add(self._names[-1])


def _copy_graph(module: GraphModule) -> tuple[Graph, dict[str, Any]]:
    """Return a copy of a module's graph, and the attributes that the graph uses."""
    graph, attributes = Graph(), dict[str, Any]()
    graph.output(graph.graph_copy(module.graph, {}))
    for node in graph.nodes:
        node.meta = {"stack_trace": node.meta.get("stack_trace")}  # the rest holds on to the first call's tensors
        if node.op in ("get_attr", "call_module"):
            value = functools.reduce(getattr, node.target.split("."), module)
            if isinstance(value, GraphModule):
                subgraph, inner_attributes = _copy_graph(value)
                _copy_examples_of_inputs(value.graph, subgraph)
                value = GraphModule(inner_attributes, subgraph)
            attributes[node.target] = value
        elif _is_checkpoint(node.target):
            # Run eagerly, this operator draws new random numbers when it recomputes. It is meant to change no result.
            node.op, node.target, node.kwargs = "call_method", "forward", {}
        elif getattr(node.target, "__name__", None) == "invoke_subgraph":
            # A region that is compiled once and used many times. Called directly, its operators can be seen.
            subgraph, _, *operands = node.args
            node.op, node.target, node.args = "call_method", "forward", (subgraph, *operands)
    return graph, attributes


def _copy_examples_of_inputs(original: Graph, copy: Graph) -> None:
    """torch 2.9's `cond` reads them from its branches, even in eager. They are fake tensors, which hold no memory."""
    for old, new in zip(original.find_nodes(op="placeholder"), copy.find_nodes(op="placeholder"), strict=True):
        new.meta |= {key: old.meta[key] for key in ("val", "example_value") if key in old.meta}


def _is_checkpoint(target: Any) -> bool:
    return getattr(target, "__name__", None) == "tag_activation_checkpoint"


def _all_nodes(module: GraphModule) -> Iterator[Node]:
    for each in module.modules():
        if isinstance(each, GraphModule):
            yield from each.graph.nodes


def _is_part_of_torch(target: Any) -> bool:
    """Return whether calling a node's target runs none of the program's or a library's code."""
    if operators.is_operator(target):
        return operators.is_built_in(target)
    # Dynamo's own helpers stand for something else, such as a hook or a function that was allowed into the graph.
    module = getattr(target, "__module__", None) or "torch"
    return origin_of_module(module) is Origin.FOUNDATION and not module.startswith("torch._dynamo")


def autocast_depth_change(node: Node) -> int:
    """Return 1 if a node stands for the start of a `with torch.autocast` block, -1 for its end, and otherwise 0."""
    if node.target is torch.amp.autocast_mode._enter_autocast:
        return 1
    return -1 if node.target is torch.amp.autocast_mode._exit_autocast else 0


def places_of(node: Node) -> list[tuple[str, int]]:
    """Return the files and lines that a node was traced in, the innermost last."""
    return [(file, int(line)) for file, line in _FRAME.findall(node.meta.get("stack_trace") or "")]


def _describe(node: Node) -> str:
    frames = places_of(node)
    own = [frame for frame in frames if origin_of_file(frame[0]) is Origin.USER]
    others = [frame for frame in frames if origin_of_file(frame[0]) is Origin.LIBRARY]
    if not (own or others):
        return f"the result `{node.name}`"
    file, line = (own or others)[-1]
    return f"the result `{node.name}` of {file.rpartition('/')[2]}:{line}"
