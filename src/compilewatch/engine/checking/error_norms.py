"""Measure how far a tensor is from a reference."""

import math
from dataclasses import astuple, dataclass

import torch

_CHUNK_ELEMENTS = 1 << 18  # fits in the cache as float64


@dataclass(frozen=True)
class ErrorNorms:
    """Three norms of a difference, over the elements that are finite in both tensors.

    Each catches what the others miss: `rms` an error that is spread thinly, `largest` one wrong row, and `bias` a wrong
    scale.
    """

    rms: float = 0
    largest: float = 0
    bias: float = 0  # the part of `rms` that is parallel to the reference
    reference_rms: float = 0
    reference_largest: float = 0
    all_finite: bool = True

    @property
    def relative(self) -> float:
        return self.rms / self.reference_rms if self.reference_rms else (math.inf if self.rms else 0)

    def maximum(self, other: "ErrorNorms") -> "ErrorNorms":
        """Return the larger of each norm."""
        return ErrorNorms(*map(max, astuple(self), astuple(other)))

    def is_within(self, noise: "ErrorNorms", factor: float, tolerance: float) -> bool:
        """Return whether each norm is at most `factor` times the noise's, plus `tolerance` times the reference's."""
        return (
            self.rms <= factor * noise.rms + tolerance * self.reference_rms
            and self.largest <= factor * noise.largest + 2 * tolerance * self.reference_largest
            # Noise has no direction, so only a small part of it can look like bias.
            and self.bias <= factor * max(noise.bias, noise.rms / 4) + tolerance * self.reference_rms
        )


def error_norms(tensor: torch.Tensor, reference: torch.Tensor) -> ErrorNorms:
    """Return the norms of `tensor - reference`, computed in float64."""
    if (count := reference.numel()) == 0:
        return ErrorNorms()
    scale = _safe_scale(reference)
    squares = reference_squares = dot_product = largest = reference_largest = 0.0
    all_finite = True
    for chunks in zip(*(each.reshape(-1).split(_CHUNK_ELEMENTS) for each in (tensor, reference)), strict=True):
        actual, expected = (chunk.double() if scale == 1 else chunk.double() / scale for chunk in chunks)
        difference = actual - expected
        if not math.isfinite(chunk_largest := max_abs(difference)):
            finite, all_finite = difference.isfinite(), False
            difference, expected = difference.where(finite, 0), expected.where(finite, 0)
            chunk_largest = max_abs(difference)
        squares += float(difference @ difference)
        reference_squares += float(expected @ expected)
        dot_product += float(difference @ expected)
        largest, reference_largest = max(largest, chunk_largest), max(reference_largest, max_abs(expected))
    bias = abs(dot_product) / math.sqrt(reference_squares * count) if reference_squares else 0
    norms = (math.sqrt(squares / count), largest, bias, math.sqrt(reference_squares / count), reference_largest)
    return ErrorNorms(*(scale * norm for norm in norms), all_finite)  # type: ignore[call-arg,arg-type]


def max_abs(values: torch.Tensor) -> float:
    low, high = values.aminmax()
    return max(-float(low), float(high))


def _safe_scale(reference: torch.Tensor) -> float:
    """Return a number to divide by, so that squares of float64 values neither overflow nor underflow."""
    if reference.dtype != torch.float64:
        return 1
    largest = max_abs(reference)
    largest = largest if math.isfinite(largest) else max_abs(reference.nan_to_num(0, 0, 0))
    return 1 if largest == 0 or 1e-100 < largest < 1e100 else largest


def differences(value: torch.Tensor, reference: torch.Tensor) -> torch.Tensor:
    """Return each element's absolute error. It is infinite where the two disagree on a NaN or an infinity."""
    same = (value == reference) | (value.isnan() & reference.isnan())
    return (value.double() - reference.double()).abs().masked_fill(same, 0).nan_to_num(torch.inf, torch.inf)
