"""Run eager as another correct implementation might, with every inexact result moved by about one rounding error.

How far the outputs then move shows how far a correct compiler may move them.
"""

import re
from typing import Any

import torch

from compilewatch.engine.devices import Device
from compilewatch.engine.internals.dispatch import InsteadOfEachOperator, after_each_operator
from compilewatch.engine.internals.tensor_kinds import has_plain_storage
from compilewatch.engine.process.phases import own_work
from compilewatch.engine.tensors import Function

# These match the names of ATen operators.
_SUMS = re.compile(r"(?<!ti)mm$|mv$|dot$|conv(?!ert)|linear|norm|softmax|attention|sum|mean|var|std|avg_pool|rnn|fft")
_EXACT = re.compile(
    r"(abs|neg|sign|sgn|relu|threshold|hardtanh|clamp|clip|m(ax|in)imum|where|masked_fill|clone|copysign|nan_to_num"
    r"|ceil|floor|round|trunc|fill|positive|conj_physical)(_|$)"
)
_UNINITIALIZED = re.compile(r"(new_)?empty")
_FILL_VALUE = 113  # arbitrary, and fits every dtype
_FACTORS = 3  # of a matrix product, convolution or attention, they are among this many first arguments


def fill_uninitialized_memory() -> InsteadOfEachOperator:
    """Return a context in which `torch.empty` holds a new value, so that a model that reads it gives other results."""

    def fill(name: str, is_pointwise: bool, result: torch.Tensor) -> None:
        if _UNINITIALIZED.match(name):
            result.fill_(_FILL_VALUE)

    return after_each_operator(fill)


def jitter_results(run_number: int, device: Device, loudness: float = 1) -> InsteadOfEachOperator:
    """Return a context that adds the noise. Runs 0 and 1 have opposite noise, as have runs 2 and 3, and so on.

    `loudness` multiplies the noise of operators that have at least float32's precision.
    """
    sign = -1 if run_number % 2 else 1
    generators: dict[torch.device, torch.Generator] = {}

    @own_work("adding jitter")
    def jitter(name: str, is_pointwise: bool, result: torch.Tensor) -> None:
        is_sum = not is_pointwise and bool(_SUMS.search(name))
        if not (is_sum or (is_pointwise and not _EXACT.match(name))):
            return
        if not result.is_floating_point() or result.element_size() == 1 or not result.numel() or 0 in result.stride():
            return
        if result.device not in generators:
            generators[result.device] = torch.Generator(result.device).manual_seed(run_number // 2)
        values = result.to(torch.promote_types(result.dtype, torch.float32))
        size = values.abs().nan_to_num_(0, 0, 0)
        if is_sum and values.dim() and "softmax" not in name and result.element_size() > 2:
            size += size.mean(-1, keepdim=True)  # a sum's error follows the size of its terms, not of its result
        roundings = (
            1 if result.element_size() == 2 else 4 * loudness
        )  # 16-bit operators compute in float32, and round once
        relative_error = device.reduced_precision(name, result) or roundings * torch.finfo(result.dtype).eps
        noise = torch.empty_like(size).uniform_(-1, 1, generator=generators[result.device])
        moved = values + sign * relative_error * noise * size
        result.copy_(torch.where(_looks_exact(values, result.dtype), values, moved))

    return after_each_operator(jitter)


def may_truncate(device: Device) -> bool:
    """Return whether torch's settings let float32 operators use fewer bits on this device, as TF32 does."""
    probe = torch.empty(0, dtype=torch.float32, device=device.torch_device)
    return any(device.reduced_precision(name, probe) for name in ("mm", "convolution"))


def truncate_factors(device: Device) -> InsteadOfEachOperator:
    """Return a context in which every operator that may use TF32 cuts its operands' low bits off.

    A library may round to TF32 or not use it at all, while Triton may truncate. Truncation makes every product a little
    too small, so its errors add up from layer to layer. Noise, which has no direction, does not show that.
    """

    @own_work("truncating operands")
    def truncate(name: str, operand: Any) -> Any:
        is_float32 = has_plain_storage(operand) and operand.dtype == torch.float32
        if not (is_float32 and (eps := device.reduced_precision(name, operand))):
            return operand
        mask = -round(eps / torch.finfo(torch.float32).eps)
        return (operand.resolve_neg().view(torch.int32) & mask).view(torch.float32)

    def handler(name: str, operator: Function, args: Any, kwargs: Any) -> Any:
        if _SUMS.search(name) and not name.endswith("_"):
            args = (*(truncate(name, each) for each in args[:_FACTORS]), *args[_FACTORS:])
        return operator(*args, **kwargs)

    return InsteadOfEachOperator(handler)


def _looks_exact(values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Mark the values with few significant bits, such as counts and masks. They were computed without rounding."""
    bits = 3 if dtype.itemsize == 2 else 11
    scaled: torch.Tensor = torch.frexp(values).mantissa * 2**bits
    return (scaled == scaled.round()) | ~values.isfinite()
