"""Scale each row by its root mean square, and by a weight. Shapes are rows x width."""

import torch
from torch import Tensor

SHAPES = {
    "cpu": [(2048, 256), (251, 4099), (20, 262144)],
    "cuda": [(32768, 256), (32768, 4096), (32768, 65536), (8192, 262144), (4099, 1023), (8191, 50257)],
}
BACKWARD = True
ROW_INPUTS = [0]
BACKENDS = {
    "liger": {"needs": "liger_kernel", "device": "cuda", "widest": 65536},
    "quack": {"needs": "quack", "device": "cuda"},
}
_EPS = 1e-6


def inputs(shape: tuple[int, int], dtype: torch.dtype, pattern: str) -> tuple[Tensor, ...]:
    rows, width = shape
    # Rows of unit variance would let a kernel pass that does not normalise at all.
    scales = 0.25 + 4 * torch.rand(rows, 1, dtype=dtype)
    return torch.randn(shape, dtype=dtype).mul_(scales), 0.5 + torch.rand(width, dtype=dtype)


def eager(x: Tensor, weight: Tensor) -> Tensor:
    return torch.nn.functional.rms_norm(x, list(weight.shape), weight, _EPS)


def liger(x: Tensor, weight: Tensor) -> object:
    from liger_kernel.transformers.functional import liger_rms_norm

    return liger_rms_norm(x, weight, _EPS, in_place=False)  # or backward overwrites the output's gradient


def quack(x: Tensor, weight: Tensor) -> object:
    from quack import rmsnorm

    return rmsnorm(x, weight, eps=_EPS)


def ideal_bytes(x: Tensor, weight: Tensor, backward: bool = False) -> int:
    """Backward reads the inputs and the output's gradient, and writes the inputs'."""
    return 5 * x.nbytes + 3 * weight.nbytes if backward else 2 * x.nbytes + weight.nbytes
