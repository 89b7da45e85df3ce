"""The private parts of torch.export and torch.onnx."""

import contextlib
import functools
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest.mock import patch

import torch
from torch.utils import _pytree as pytree

_TABLE_BUILDERS = (
    "torch._export.utils._materialize_cpp_cia_ops",
    "torch.onnx._internal.exporter._registration.ONNXRegistry.from_torchlib",
)


def flatten(value: Any) -> list[Any]:
    """Return the leaves of a nested value, in the order of an exported graph's inputs and outputs."""
    return [leaf for leaf in pytree.tree_leaves(value) if leaf is not None]


def infer_dynamic_shapes(module: torch.nn.Module, input_sets: Sequence[tuple[tuple[Any, ...], dict[str, Any]]]) -> Any:
    """Return `dynamic_shapes` for the first input set. A dimension is dynamic if another set has another size."""
    first, *others = (dict(pytree.tree_leaves_with_path(inputs)) for inputs in input_sets)
    shapes = torch.export.ShapesCollection()
    for path, tensor in first.items():
        if isinstance(tensor, torch.Tensor):
            found = [each[path].shape for each in others if getattr(each.get(path), "ndim", None) == tensor.ndim]
            changing = [dim for dim, size in enumerate(tensor.shape) if any(shape[dim] != size for shape in found)]
            shapes[tensor] = dict.fromkeys(changing, torch.export.Dim.DYNAMIC)
    return shapes.dynamic_shapes(module, *input_sets[0])


@contextlib.contextmanager
def cached_operator_tables() -> Iterator[None]:
    """Cache the tables of operators that torch rebuilds for each export, which is most of a small program's cost.

    Use it only for programs that register no operator. If torch has moved these functions, nothing is cached.
    """
    with contextlib.ExitStack() as stack:
        for target in _TABLE_BUILDERS:
            with contextlib.suppress(ImportError, AttributeError):
                stack.enter_context(patch(target, staticmethod(_cached(target))))
        yield


@functools.cache
def _cached(target: str) -> Callable[..., Any]:
    return functools.cache(pkgutil.resolve_name(target))
