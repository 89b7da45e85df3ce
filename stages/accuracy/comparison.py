"""The rule for one tensor. docs/accuracy.md gives it in words."""

from dataclasses import dataclass, field
from functools import cached_property

import torch

from compilewatch.stages.accuracy.gap import Gap, gap

# Relative error that no check objects to: a few roundings in the narrow types, a long sum's in the wide ones.
FLOORS = {torch.float64: 1e-11, torch.float32: 2e-5, torch.float16: 2**-10, torch.bfloat16: 2**-7}
FACTOR = 3  # times eager's own error, or its spread under jitter
PLAUSIBLE = 0.05  # further than this from eager, float64 may be computing something else
NO_DIGITS = 0.5  # with this much relative error, a tensor is zero but for rounding
UNSTABLE = 0.1  # eager this far from itself proves nothing


@dataclass
class Comparison:
    """Starts from eager and compiled, and takes more evidence for as long as `fault()` finds one."""

    eager: torch.Tensor
    compiled: torch.Tensor
    role: str = "output"
    exact: torch.Tensor | None = None  # the float64 run's
    plausible: float = PLAUSIBLE
    negligible: float = 0  # an absolute error that is harmless where the tensor has no significant digits
    unstable: bool = False
    _noise: Gap = field(default_factory=Gap)
    _wavering: torch.Tensor | None = None  # elements whose discrete value or finiteness another eager run changed

    @cached_property
    def from_eager(self) -> Gap:
        return gap(self.compiled, self.eager)

    @cached_property
    def _from_exact(self) -> tuple[Gap, Gap]:
        assert self.exact is not None
        return gap(self.compiled, self.exact), gap(self.eager, self.exact)

    @property
    def uses_exact(self) -> bool:
        if self.exact is None:
            return False
        ours, eagers = self._from_exact
        return eagers.relative <= self.plausible or eagers.rms <= 10 * self._noise.rms or ours.rms <= eagers.rms / 2

    def errors(self) -> tuple[float, float | None]:
        """Compiled's and eager's error relative to the reference. For integers, the share of elements that differ."""
        if not self.eager.is_floating_point():
            reference = self.eager if self.exact is None else self.exact
            ours, eagers = (float((each != reference).double().mean()) for each in (self.compiled, self.eager))
            return ours, None if self.exact is None else eagers
        if self.uses_exact:
            return self._from_exact[0].relative, self._from_exact[1].relative
        return self.from_eager.relative, None

    def add_rerun(self, rerun: torch.Tensor, *, jittered: bool) -> None:
        changed = _categories(rerun) != _categories(self.eager)
        self._wavering = changed if self._wavering is None else self._wavering | changed
        moved = gap(rerun, self.eager) if rerun.is_floating_point() else Gap()
        self._noise = self._noise.widened(moved)
        self.unstable |= not jittered and (bool(changed.any()) or moved.relative > UNSTABLE)

    def is_beyond_doubt(self) -> bool:
        """Whether more reruns could not plausibly clear it."""
        return self.eager.is_floating_point() and self.from_eager.rms > 100 * self._noise.rms > 0

    def is_drowned(self) -> bool:
        """Cleared only because the margin is as large as the values."""
        if not self.eager.is_floating_point() or self.from_eager.relative < NO_DIGITS / 2:
            return False
        return self.errors()[0] > NO_DIGITS / 2 and self.eager.numel() > 1 and not self._has_no_digits()

    def fault(self) -> str | None:
        """`nonfinite`, `values`, or None."""
        if not self.eager.is_floating_point():
            return "values" if self._categories_differ() else None
        if not self.from_eager.all_finite and self._categories_differ():
            return "nonfinite"
        return None if self._is_close() and not self._loses_small_values() else "values"

    def _is_close(self) -> bool:
        floor = FLOORS[self.eager.dtype]
        if self.from_eager.is_within(self._noise, FACTOR, floor):
            return True
        if self._has_no_digits() and self.from_eager.worst <= max(self.negligible, 30 * self._noise.worst):
            return True
        ours, eagers = self._from_exact if self.uses_exact else (None, None)
        return bool(ours and eagers and ours.is_within(eagers.widened(self._noise), FACTOR, floor))

    def _has_no_digits(self) -> bool:
        if self.exact is not None:
            eagers = self._from_exact[1]
            return eagers.base_rms <= eagers.rms / 100
        return self.from_eager.base_rms <= max(self._noise.rms / 2, self.negligible)

    def _categories_differ(self) -> bool:
        ours = _categories(self.compiled)
        wrong = ours != _categories(self.eager)
        if self.exact is not None:
            wrong &= ours != _categories(self.exact.to(self.eager.dtype))
        if self._wavering is None:
            return bool(wrong.any())
        # Reruns find only some of the near ties, so allow as many again elsewhere.
        return int((wrong & ~self._wavering).sum()) > int(self._wavering.sum())

    def _loses_small_values(self) -> bool:
        """Whether many elements that eager gets right are far off, though too small to show beside the large ones."""
        if self.role != "output" or self.eager.element_size() < 4 or not self.from_eager.worst:
            return False
        every = max(1, self.eager.numel() // 100_003) | 1
        eager, compiled = (each.reshape(-1)[::every].double() for each in (self.eager, self.compiled))
        size = eager.abs()
        lost = ((compiled - eager).abs() > 0.01 * size) & (size > 1e6 * torch.finfo(self.eager.dtype).tiny)
        if self.exact is not None:
            lost &= (self.exact.reshape(-1)[::every] - eager).abs() <= FLOORS[self.eager.dtype] * size
        elif self._wavering is not None:
            return False  # without float64, a lost value cannot be told from cancellation
        return float(lost.double().mean()) >= 0.02


def _categories(tensor: torch.Tensor) -> torch.Tensor:
    """What must match exactly: an integer's value, or whether a float is finite, NaN, or which infinity."""
    if not tensor.is_floating_point():
        return tensor
    return tensor.isnan().char() + 2 * tensor.isposinf().char() + 3 * tensor.isneginf().char()
