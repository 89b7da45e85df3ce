"""Run eager as another correct implementation might: every inexact result moved by about a rounding error.

How far the outputs then move is how far a correct compiler may move them, ties in a ReLU or a max included.
"""

import re
from contextlib import AbstractContextManager
from typing import Any

import torch

from compilewatch.stages.internals.dispatch import AfterEachOperator

_SUMS = re.compile(r"(?<!ti)mm$|mv$|dot$|conv(?!ert)|linear|norm|softmax|attention|sum|mean|var|std|avg_pool|rnn|fft")
_EXACT = re.compile(
    r"(abs|neg|sign|sgn|relu|threshold|hardtanh|clamp|clip|m(ax|in)imum|where|masked_fill|clone|copysign|nan_to_num"
    r"|ceil|floor|round|trunc|fill|positive|conj_physical)(_|$)"
)
_UNINITIALISED = re.compile(r"(new_)?empty")
_TF32_EPS = 2**-10
_POISON = 113  # fits every type


def poisoned() -> AbstractContextManager[Any]:
    """Eager as it is, but memory that it leaves uninitialised holds something new."""

    def poison(name: str, is_pointwise: bool, result: torch.Tensor) -> None:
        if _UNINITIALISED.match(name):
            result.fill_(_POISON)

    return AfterEachOperator(poison)


def jittered(round_number: int) -> AbstractContextManager[Any]:
    """Rounds come in pairs of opposite sign, so that a near tie falls the other way in one of the two."""
    sign = -1 if round_number % 2 else 1
    generators: dict[torch.device, torch.Generator] = {}

    def jitter(name: str, is_pointwise: bool, result: torch.Tensor) -> None:
        is_sum = not is_pointwise and bool(_SUMS.search(name))
        if not (is_sum or (is_pointwise and not _EXACT.match(name))):
            return
        if not result.is_floating_point() or result.element_size() == 1 or not result.numel() or 0 in result.stride():
            return
        if result.device not in generators:
            generators[result.device] = torch.Generator(result.device).manual_seed(round_number // 2)
        exact = result.to(torch.promote_types(result.dtype, torch.float32))
        size = exact.abs().nan_to_num_(0, 0, 0)
        if is_sum and exact.dim() and "softmax" not in name and result.element_size() > 2:
            size += size.mean(-1, keepdim=True)  # a sum's error follows the size of its terms, not of what is left
        noise = torch.empty_like(size).uniform_(-1, 1, generator=generators[result.device])
        moved = exact + sign * _step(name, result) * noise * size
        result.copy_(torch.where(_looks_exact(exact, result.dtype), exact, moved))

    return AfterEachOperator(jitter)


def _step(name: str, result: torch.Tensor) -> float:
    if result.element_size() == 2:
        return torch.finfo(result.dtype).eps
    if result.is_cuda and result.dtype == torch.float32:
        in_products = name.endswith("mm") and torch.get_float32_matmul_precision() != "highest"
        if in_products or ("conv" in name and torch.backends.cudnn.allow_tf32):
            return _TF32_EPS
    return 4 * torch.finfo(result.dtype).eps


def _looks_exact(values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Values with few significant bits, such as counts and masks, came out of their operator without rounding."""
    bits = 3 if dtype.itemsize == 2 else 11
    scaled: torch.Tensor = torch.frexp(values).mantissa * 2**bits
    return (scaled == scaled.round()) | ~values.isfinite()
