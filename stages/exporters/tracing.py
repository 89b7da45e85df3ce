"""FX symbolic tracing, with the three things that torch.fx.symbolic_trace lacks for these programs: assignment to an
item, augmented assignment that really writes, and torch.cond."""

import operator
from collections.abc import Callable, Sequence
from typing import Any
from unittest.mock import patch

import torch
from torch import fx


def trace(module: torch.nn.Module) -> fx.GraphModule:
    tracer = _Tracer()
    with patch.object(torch, "cond", tracer.cond):
        graph = tracer.trace(module)
    # Not before, because a module's parameters read as proxies for as long as tracing lasts.
    for name, branch in tracer.branches.items():
        module.add_module(name, fx.GraphModule(module, branch))
    return fx.GraphModule(module, graph)


def _recorded(operation: Callable[..., Any]) -> Callable[..., fx.Proxy]:
    def method(self: fx.Proxy, *arguments: Any) -> fx.Proxy:
        return self.tracer.create_proxy("call_function", operation, (self, *arguments), {})

    return method


class _Proxy(fx.Proxy):
    __setitem__ = _recorded(operator.setitem)
    __iadd__ = _recorded(operator.iadd)
    __isub__ = _recorded(operator.isub)
    __imul__ = _recorded(operator.imul)
    __itruediv__ = _recorded(operator.itruediv)


def cond(*arguments: Any) -> Any:
    """What the graph calls. FX cannot spell torch.cond's own name, which its module shares."""
    return torch.cond(*arguments)


class _Tracer(fx.Tracer):
    def __init__(self) -> None:
        super().__init__()
        self.branches: dict[str, fx.Graph] = {}  # inner ones first

    def proxy(self, node: fx.Node) -> fx.Proxy:
        return _Proxy(node, self)

    def getattr(self, attr: str, attr_val: Any, parameter_proxy_cache: dict[str, Any]) -> Any:
        return super().getattr(attr, attr_val, {})  # a remembered node may be another branch's

    def cond(self, pred: Any, true_fn: Any, false_fn: Any, operands: Sequence[Any] = ()) -> fx.Proxy:
        graphs = [self._branch(function, len(operands)) for function in (true_fn, false_fn)]
        # What a branch takes from the code around it becomes a further operand of both.
        used = (source for graph in graphs for node in graph.nodes for source in node.all_input_nodes)
        captured = list(dict.fromkeys(source for source in used if source.graph not in graphs))
        branches = [self._as_submodule(graph, captured) for graph in graphs]
        operands = (*operands, *map(self.proxy, captured))
        return self.create_proxy("call_function", cond, (pred, *branches, operands), {})

    def _branch(self, function: Callable[..., Any], operands: int) -> fx.Graph:
        outer, graph = self.graph, fx.Graph()
        self.graph = graph
        try:
            result = function(*(self.proxy(graph.placeholder(f"operand_{number}")) for number in range(operands)))
            graph.output(self.create_arg(result))
        finally:
            self.graph = outer
        return graph

    def _as_submodule(self, graph: fx.Graph, captured: list[fx.Node]) -> fx.Proxy:
        body = [node for node in graph.nodes if node.op != "placeholder"]
        for number, outer in enumerate(captured):
            with graph.inserting_before(body[0]):
                inner = graph.placeholder(f"captured_{number}")
            for node in body:
                node.replace_input_with(outer, inner)
        name = f"cond_branch_{len(self.branches)}"
        self.branches[name] = graph
        return self.create_proxy("get_attr", name, (), {})
