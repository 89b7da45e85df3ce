"""The private parts of torch.export and torch.onnx."""

import contextlib
import functools
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest.mock import patch

import torch
from torch.utils import _pytree as pytree

_TABLES = (
    "torch._export.utils._materialize_cpp_cia_ops",
    "torch.onnx._internal.exporter._registration.ONNXRegistry.from_torchlib",
)


def flatten(value: Any) -> list[Any]:
    """In the order of an exported graph's inputs and outputs."""
    return [leaf for leaf in pytree.tree_leaves(value) if leaf is not None]


def changing_sizes(module: torch.nn.Module, input_sets: Sequence[tuple[tuple[Any, ...], dict[str, Any]]]) -> Any:
    """`dynamic_shapes` for the first set, in which each size that another set changes is dynamic."""
    first, *others = (dict(pytree.tree_leaves_with_path(inputs)) for inputs in input_sets)
    shapes = torch.export.ShapesCollection()
    for path, tensor in first.items():
        if isinstance(tensor, torch.Tensor):
            rivals = [each[path].shape for each in others if getattr(each.get(path), "ndim", None) == tensor.ndim]
            changing = [dim for dim, size in enumerate(tensor.shape) if any(shape[dim] != size for shape in rivals)]
            shapes[tensor] = dict.fromkeys(changing, torch.export.Dim.DYNAMIC)
    return shapes.dynamic_shapes(module, *input_sets[0])


@contextlib.contextmanager
def tables_built_once() -> Iterator[None]:
    """Each decomposition and conversion lists torch's operators anew, which is most of a small program's cost.

    Only for programs that register no operator. Where torch has moved these functions, it is just slower.
    """
    with contextlib.ExitStack() as stack:
        for target in _TABLES:
            with contextlib.suppress(ImportError, AttributeError):
                stack.enter_context(patch(target, staticmethod(_remembering(target))))
        yield


@functools.cache
def _remembering(target: str) -> Callable[..., Any]:
    return functools.cache(pkgutil.resolve_name(target))
