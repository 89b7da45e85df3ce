"""Next to no work, so that what is timed is the call: the guards and the wrappers. Shapes are tensors x elements."""

import torch
from torch import Tensor

SHAPES = [(1, 8), (64, 8)]


def inputs(shape: tuple[int, int], dtype: torch.dtype, pattern: str) -> tuple[Tensor, ...]:
    count, elements = shape
    return tuple(torch.randn(elements, dtype=dtype) for _ in range(count))


def eager(*tensors: Tensor) -> Tensor:
    """Reading a tensor's size puts a guard on it, and adds nothing to the graph."""
    return tensors[0] * sum(each.numel() for each in tensors)
