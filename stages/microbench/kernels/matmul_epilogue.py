"""A matrix product, then a bias, a GELU and a residual that a compiler can fuse. Shapes are M x K x N."""

import torch
from torch import Tensor

SHAPES = {"cpu": [(512, 512, 512), (2047, 65, 1025)], "cuda": [(4096, 4096, 4096), (8191, 768, 3073)]}


def inputs(shape: tuple[int, int, int], dtype: torch.dtype, pattern: str) -> tuple[Tensor, ...]:
    m, k, n = shape
    x, weight, bias, residual = (torch.randn(size, dtype=dtype) for size in ((m, k), (k, n), (n,), (m, n)))
    return x, weight / k**0.5, bias, residual


def eager(x: Tensor, weight: Tensor, bias: Tensor, residual: Tensor) -> Tensor:
    return torch.nn.functional.gelu(x @ weight + bias) + residual


def ideal_bytes(x: Tensor, weight: Tensor, bias: Tensor, residual: Tensor) -> int:
    return x.nbytes + weight.nbytes + bias.nbytes + 2 * residual.nbytes


def ideal_flops(x: Tensor, weight: Tensor, bias: Tensor, residual: Tensor) -> int:
    return 2 * len(x) * weight.numel()
