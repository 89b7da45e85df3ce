"""Write a node of a graph as the Python that a person would have typed."""

import builtins
import math
import operator
from collections.abc import Mapping
from typing import Any

import torch
from torch.fx import Node
from torch.fx.graph import magic_methods

from compilewatch.engine.internals.tracing import NN_FUNCTIONS, operator_name

# A script that uses one of these names needs that import.
IMPORTS = {"math.": "import math", "operator.": "import operator", "F.": "import torch.nn.functional as F"}
_NAMESPACES = {
    "F.": torch.nn.functional,
    "torch.": torch,
    "torch.linalg.": torch.linalg,
    "torch.special.": torch.special,
    "torch.fft.": torch.fft,
    "torch.Tensor.": torch.Tensor,
    "torch._C._nn.": NN_FUNCTIONS,
    "math.": math,
    "operator.": operator,
    "": builtins,
}
_OPERATORS = {getattr(operator, name, None): text for name, text in magic_methods.items()} | {
    operator.matmul: "{} @ {}"
}
_IN_PLACE = {operator.iadd: "add_", operator.isub: "sub_", operator.imul: "mul_", operator.itruediv: "div_"}


class Unprintable(Exception):
    """The value has no plain form in Python."""


def node_code(node: Node, names: Mapping[Node, str], *, is_on_tensor: bool) -> str:
    """Return the expression or the assignment that a node stands for. `is_on_tensor` is about its first argument."""
    target: Any = node.target
    if target in (operator.getitem, operator.setitem):
        indexed = f"{literal(node.args[0], names)}[{_index(node.args[1], names)}]"
        return indexed if target is operator.getitem else f"{indexed} = {literal(node.args[2], names)}"
    args = [literal(each, names) for each in node.args]
    keywords = [f"{key}={literal(each, names)}" for key, each in node.kwargs.items()]
    if node.op == "call_method" or (target in _IN_PLACE and is_on_tensor):
        return f"{args[0]}.{_IN_PLACE.get(target, target)}({', '.join([*args[1:], *keywords])})"
    if node.op != "call_function":
        raise Unprintable
    if target is getattr:
        return f"{args[0]}.{node.args[1]}"
    if target in _OPERATORS:
        return _OPERATORS[target].format(*(f"({each})" if each.startswith("-") else each for each in args))
    return f"{function_name(target)}({', '.join([*args, *keywords])})"


def short_name(node: Node) -> str:
    """Return an operator's name without its namespace, such as `avg_pool2d`."""
    return str(getattr(node.target, "__name__", node.target)).partition(".")[0]


def literal(value: Any, names: Mapping[Node, str]) -> str:
    if isinstance(value, Node):
        return names[value]
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if value is None or type(value) in (bool, int, float, complex, str):
        return repr(value)
    if isinstance(value, torch.dtype | torch.layout | torch.memory_format):
        return str(value)
    if isinstance(value, torch.device):
        return f'"{value.type}"'
    if isinstance(value, list | tuple):
        items = [literal(each, names) for each in value]
        return f"[{', '.join(items)}]" if isinstance(value, list) else f"({_tuple_text(items)})"
    raise Unprintable


def _tuple_text(items: list[str]) -> str:
    return f"{items[0]}," if len(items) == 1 else ", ".join(items)


def _index(index: Any, names: Mapping[Node, str]) -> str:
    if isinstance(index, slice):
        bounds = ("" if each is None else literal(each, names) for each in (index.start, index.stop, index.step))
        return ":".join(bounds).removesuffix(":")
    if type(index) is tuple and index:
        return _tuple_text([_index(each, names) for each in index])
    return "..." if index is ... else literal(index, names)


def function_name(function: Any) -> str:
    """Return the name under which a script can call a function of torch or of Python."""
    name = getattr(function, "__name__", "")
    if function is NN_FUNCTIONS.pad:  # Dynamo traces into F.pad, which only passes its arguments on
        return "F.pad"
    for prefix, namespace in _NAMESPACES.items():
        for each in (name, name.partition("_")[2]):  # torch.linalg.norm calls itself linalg_norm
            if getattr(namespace, each, None) is function:
                return prefix + each
    for prefix, namespace in _NAMESPACES.items():
        if aliases := [each for each, value in vars(namespace).items() if value is function]:
            return prefix + aliases[0]
    if registered := operator_name(function):
        return registered
    raise Unprintable
