"""The mean squared difference along each row: many short sums, or a few long ones. Shapes are rows x width."""

import torch
from torch import Tensor

SHAPES = {"cpu": [(65536, 127), (4, 2097152)], "cuda": [(1048576, 127), (32768, 4096), (16, 8388608)]}
ROW_INPUTS = [0, 1]


def inputs(shape: tuple[int, int], dtype: torch.dtype, pattern: str) -> tuple[Tensor, ...]:
    # Each row has its own size, or all long means would be alike and a wrong row would not show.
    return torch.randn(shape, dtype=dtype).mul_(4 * torch.rand(shape[0], 1)), torch.randn(shape, dtype=dtype)


def eager(x: Tensor, y: Tensor) -> Tensor:
    return (x - y).square().mean(-1)


def ideal_bytes(x: Tensor, y: Tensor) -> int:
    return x.nbytes + y.nbytes + len(x) * x.element_size()
