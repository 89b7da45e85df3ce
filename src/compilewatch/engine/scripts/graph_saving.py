"""Turn a captured graph into the arguments of a `SavedGraph`."""

import functools
import linecache
from typing import Any

import torch
from torch.fx import GraphModule, Node

from compilewatch.engine.internals.captured import autocast_depth_change, places_of
from compilewatch.engine.origins import Origin, origin_of_file
from compilewatch.engine.scripts.saved_graph import SavedGraph, SavedOperator


def split_inputs(values: dict[str, Any]) -> tuple[dict[str, Any], tuple[Any, ...]]:
    """Return a graph's weights by variable, and its other inputs. Only those are varied when it is checked."""
    named = {f"v{number}": value for number, value in enumerate(values.values())}
    weights = {name: value for name, value in named.items() if isinstance(value, torch.nn.Parameter)}
    return weights, tuple(value for name, value in named.items() if name not in weights)


class GraphToSave:
    """It is unpickled as a `SavedGraph`. `texts` receives the source files that its operators come from."""

    def __init__(
        self, module: GraphModule, weights: dict[str, Any], texts: dict[str, str], cloned: frozenset[int] = frozenset()
    ) -> None:
        """The inputs at the positions `cloned` are changed in place, which autograd forbids once they are leaves."""
        self._module, self._texts, self._constants = module, texts, dict[str, Any]()
        inputs = module.graph.find_nodes(op="placeholder")
        others = [node for node in module.graph.nodes if node.op != "placeholder"]
        self._names = {node: f"v{number}" for number, node in enumerate([*inputs, *others])}
        operators = [SavedOperator(f"v{number}", f"v{number}.clone()", [], []) for number in sorted(cloned)]
        operators += [self._operator(node) for node in others[:-1]]
        arguments = [self._names[node] for node in inputs if self._names[node] not in weights]
        self._arguments = arguments, weights, operators, self._code(others[-1].args[0]), self._constants, texts

    def __reduce__(self) -> tuple[Any, ...]:
        return SavedGraph, self._arguments

    def _operator(self, node: Node) -> SavedOperator:
        arguments = [*map(self._code, node.args), *(f"{key}={self._code(each)}" for key, each in node.kwargs.items())]
        if change := autocast_depth_change(node):  # only a real block lasts across a graph break
            context = f"{self._code(torch.autocast)}({', '.join(arguments)})"
            return SavedOperator(self._names[node], context, [], [], depth_change=change)
        if node.op == "get_attr":
            subgraph: Any = functools.reduce(getattr, str(node.target).split("."), self._module)
            expression = self._code(GraphToSave(subgraph, {}, self._texts))
        elif node.op == "call_method":
            expression = f"{arguments[0]}.{node.target}({', '.join(arguments[1:])})"
        else:
            expression = f"{self._code(node.target)}({', '.join(arguments)})"
        places = [each for each in places_of(node) if origin_of_file(each[0]) is not Origin.FOUNDATION]
        own = [each for each in places if origin_of_file(each[0]) is Origin.USER]
        for file, _ in own[-1:]:
            self._texts.setdefault(file, "".join(linecache.getlines(file)))
        uses = [self._names[each] for each in node.all_input_nodes]
        return SavedOperator(self._names[node], expression, uses, list(dict.fromkeys([*own[-1:], *places[-1:]])))

    def _code(self, value: Any) -> str:
        if isinstance(value, Node):
            return self._names[value]
        if type(value) in (type(None), bool, int, str):
            return repr(value)
        if isinstance(value, list):
            return f"[{', '.join(map(self._code, value))}]"
        if isinstance(value, tuple):
            return f"({''.join(f'{self._code(each)}, ' for each in value)})"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self._code(key)}: {self._code(each)}" for key, each in value.items()) + "}"
        if isinstance(value, slice):
            return f"slice({self._code(value.start)}, {self._code(value.stop)}, {self._code(value.step)})"
        self._constants[name := f"constant_{len(self._constants)}"] = value
        return name
