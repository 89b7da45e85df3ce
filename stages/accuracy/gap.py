"""How far one tensor is from another."""

import math
from dataclasses import dataclass

import torch

_CHUNK = 1 << 18  # stays in cache as float64


@dataclass(frozen=True)
class Gap:
    """Three views of a difference, over the elements that are finite in both tensors. Each sees what the others miss:
    the root mean square an error spread thin, the worst element one wrong row, and the bias a wrong scale."""

    rms: float = 0
    worst: float = 0
    bias: float = 0  # the part of the rms that lies along the base tensor
    base_rms: float = 0
    base_worst: float = 0
    all_finite: bool = True

    @property
    def relative(self) -> float:
        return self.rms / self.base_rms if self.base_rms else (math.inf if self.rms else 0)

    def widened(self, other: "Gap") -> "Gap":
        return Gap(*(max(pair) for pair in zip(self._sizes(), other._sizes(), strict=True)))  # type: ignore[arg-type]

    def is_within(self, noise: "Gap", factor: float, floor: float) -> bool:
        """At most `factor` times the noise, plus a share `floor` of the base's own size."""
        return (
            self.rms <= factor * noise.rms + floor * self.base_rms
            and self.worst <= factor * noise.worst + 2 * floor * self.base_worst
            # Noise has no direction, so only a small part of it can pass for bias.
            and self.bias <= factor * max(noise.bias, noise.rms / 4) + floor * self.base_rms
        )

    def _sizes(self) -> tuple[float, ...]:
        return self.rms, self.worst, self.bias, self.base_rms, self.base_worst


def gap(tensor: torch.Tensor, base: torch.Tensor) -> Gap:
    if base.numel() == 0:
        return Gap()
    unit = _unit(base)
    squares = base_squares = along = worst = base_worst = 0.0
    all_finite = True
    for ours, theirs in zip(tensor.reshape(-1).split(_CHUNK), base.reshape(-1).split(_CHUNK), strict=True):
        reference = theirs.double() / unit if unit != 1 else theirs.double()
        difference = (ours.double() / unit if unit != 1 else ours.double()) - reference
        if not math.isfinite(largest := _largest(difference)):
            finite, all_finite = difference.isfinite(), False
            difference, reference = difference.where(finite, 0), reference.where(finite, 0)
            largest = _largest(difference)
        squares += float(difference @ difference)
        base_squares += float(reference @ reference)
        along += float(difference @ reference)
        worst, base_worst = max(worst, largest), max(base_worst, _largest(reference))
    count = base.numel()
    bias = abs(along) / math.sqrt(base_squares * count) if base_squares else 0
    sizes = (math.sqrt(squares / count), worst, bias, math.sqrt(base_squares / count), base_worst)
    return Gap(*(unit * size for size in sizes), all_finite)  # type: ignore[call-arg,arg-type]


def _largest(values: torch.Tensor) -> float:
    low, high = values.aminmax()
    return max(-float(low), float(high))


def _unit(base: torch.Tensor) -> float:
    """Squares of float64 values can overflow or vanish, unless they are scaled first."""
    if base.dtype != torch.float64:
        return 1
    largest = _largest(base)
    largest = largest if math.isfinite(largest) else _largest(base.nan_to_num(0, 0, 0))
    return 1 if largest == 0 or 1e-100 < largest < 1e100 else largest
