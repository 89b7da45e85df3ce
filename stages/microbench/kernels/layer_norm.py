"""Standardise each row, then apply a weight and a bias. Shapes are rows x width."""

from typing import Any

import torch
from torch import Tensor

from compilewatch.stages.microbench.kernels import rms_norm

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
_EPS = 1e-5


def inputs(shape: tuple[int, int], dtype: torch.dtype, pattern: str) -> tuple[Tensor, ...]:
    x, weight = rms_norm.inputs(shape, dtype, pattern)
    return x.add_(torch.randn(len(x), 1, dtype=dtype)), weight, torch.randn_like(weight)


def eager(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.nn.functional.layer_norm(x, weight.shape, weight, bias, _EPS)


def liger(x: Tensor, weight: Tensor, bias: Tensor) -> object:
    from liger_kernel.transformers.functional import liger_layer_norm

    return liger_layer_norm(x, weight, bias, _EPS)


def quack(x: Tensor, weight: Tensor, bias: Tensor) -> object:
    return _Quack.apply(x, weight.float(), bias.float())  # it takes only float32 weights


class _Quack(torch.autograd.Function):
    """QuACK publishes the two passes, and no function that joins them."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Any:
        from quack.rmsnorm import layernorm_fwd

        output, rstd, mean = layernorm_fwd(x, weight, bias, _EPS, return_rstd=True, return_mean=True)
        ctx.save_for_backward(x, weight, rstd, mean)
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        from quack.rmsnorm import layernorm_bwd

        x, weight, rstd, mean = ctx.saved_tensors
        return layernorm_bwd(x, weight, gradient, rstd, mean)


def ideal_bytes(x: Tensor, weight: Tensor, bias: Tensor, backward: bool = False) -> int:
    return rms_norm.ideal_bytes(x, weight, backward) + (2 if backward else 1) * bias.nbytes
