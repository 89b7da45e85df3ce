"""Attention written out, for the compiler to recognise. Shapes are batch x heads x length x head size."""

import math

import torch
from torch import Tensor

SHAPES = {"cpu": [(2, 8, 512, 64), (1, 4, 333, 80)], "cuda": [(4, 16, 2048, 128), (8, 12, 1023, 64)]}
BACKENDS: dict[str, dict[str, str]] = {"sdpa": {}}


def inputs(shape: tuple[int, ...], dtype: torch.dtype, pattern: str) -> tuple[Tensor, ...]:
    return tuple(torch.randn(shape, dtype=dtype) for _ in range(3))


def eager(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    scores = query @ key.transpose(-2, -1) / math.sqrt(query.size(-1))
    return scores.softmax(-1) @ value


def sdpa(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return torch.nn.functional.scaled_dot_product_attention(query, key, value)


def ideal_bytes(query: Tensor, key: Tensor, value: Tensor) -> int:
    return 2 * query.nbytes + key.nbytes + value.nbytes


def ideal_flops(query: Tensor, key: Tensor, value: Tensor) -> int:
    return 4 * query.numel() * key.size(-2)
