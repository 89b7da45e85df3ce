"""Six pointwise operators in a row, which fuse into one pass over memory. The shape is the number of elements."""

import torch
from torch import Tensor

SHAPES = {"cpu": [(65537,), (8388608,)], "cuda": [(65537,), (33554432,)]}


def inputs(shape: tuple[int], dtype: torch.dtype, pattern: str) -> tuple[Tensor, ...]:
    return torch.randn(shape, dtype=dtype), torch.randn(shape, dtype=dtype)


def eager(x: Tensor, gate: Tensor) -> Tensor:
    return (x * gate.sigmoid() + 0.5).relu() * 1.5 - x


def ideal_bytes(x: Tensor, gate: Tensor) -> int:
    return 2 * x.nbytes + gate.nbytes
