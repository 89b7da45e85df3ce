"""Softmax over each row. Shapes are rows x width."""

import torch
from torch import Tensor

SHAPES = {
    "cpu": [(2048, 256), (251, 4099), (20, 262144)],
    "cuda": [(32768, 256), (32768, 4096), (32768, 65536), (8192, 262144), (4099, 1023), (8191, 50257)],
}
PATTERNS = ["random", "large"]
BACKWARD = True
ROW_INPUTS = [0]
BACKENDS = {"liger": {"needs": "liger_kernel", "device": "cuda"}, "quack": {"needs": "quack", "device": "cuda"}}


def inputs(shape: tuple[int, int], dtype: torch.dtype, pattern: str) -> tuple[Tensor, ...]:
    logits = torch.randn(shape, dtype=dtype).mul_(2)
    if pattern == "large":  # exp overflows float32 in half the rows and vanishes in the others
        logits[0::2] += 120
        logits[1::2] -= 120
    return (logits,)


def eager(logits: Tensor) -> Tensor:
    return logits.softmax(-1)


def liger(logits: Tensor) -> object:
    from liger_kernel.transformers.functional import liger_softmax

    return liger_softmax(logits)


def quack(logits: Tensor) -> object:
    from quack import softmax

    return softmax(logits)


def ideal_bytes(logits: Tensor, backward: bool = False) -> int:
    """Backward reads the output and its gradient, and writes the input's."""
    return (5 if backward else 2) * logits.nbytes
