"""The rule that decides whether one compiled tensor agrees with eager's."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import torch

from compilewatch.engine.checking.error_norms import ErrorNorms, error_norms, max_abs

# A relative error that always passes: a few roundings in the 16-bit types, and the error of a long sum in the others.
TOLERANCES = {torch.float64: 1e-11, torch.float32: 2e-5, torch.float16: 2**-10, torch.bfloat16: 2**-7}
NOISE_FACTOR = 3  # compiled may be this many times as far off as eager is, or as eager's reruns are
_WORST_CASE_FACTOR = 1.5  # the same for reruns that are already the worst case, such as with all near ties tipped
MAX_FLOAT64_DISTANCE = 0.05  # if float64 is further than this from eager, it may be computing something else
NO_DIGITS_ERROR = 0.5  # with this relative error, a tensor is only rounding noise
_UNSTABLE_ERROR = 0.1  # if eager is this far from its own rerun, nothing can be concluded
_SMALL_VALUE_SAMPLE = 100_003  # about this many elements are examined one by one
_LEAST_FILL, _FILL_GAP = 5000, 100  # a mask's value is at least this large, and this many times as large as any other


@dataclass
class TensorComparison:
    """The evidence about one tensor. It starts with eager and compiled; more is added while `fault()` finds one."""

    eager: torch.Tensor
    compiled: torch.Tensor
    role: str = "output"
    float64: torch.Tensor | None = None
    max_float64_distance: float = MAX_FLOAT64_DISTANCE
    negligible_error: float = 0  # an absolute error that is harmless if the tensor is only rounding noise
    harmless_error: float = 0  # one that is harmless whatever the tensor's size
    is_unstable: bool = False  # whether eager disagrees with itself
    filled: torch.Tensor | None = field(init=False)  # the elements that a mask has filled; they count as zero
    _noise: ErrorNorms = field(default_factory=ErrorNorms)  # the largest distance of a rerun from eager
    _varying: torch.Tensor | None = None  # the elements whose integer value or finiteness a rerun changed
    _sample_noise: torch.Tensor | None = None  # the most that a rerun moved each element of the `_sample`

    def __post_init__(self) -> None:
        self.filled = None if self.role == "gradient" else _filled_alike(self.eager, self.compiled)
        self.eager, self.compiled = without_fill(self.eager, self.filled), without_fill(self.compiled, self.filled)

    @cached_property
    def from_eager(self) -> ErrorNorms:
        return error_norms(self.compiled, self.eager)

    @cached_property
    def _from_float64(self) -> tuple[ErrorNorms, ErrorNorms]:
        """Compiled's and eager's distance from float64."""
        assert self.float64 is not None
        return error_norms(self.compiled, self.float64), error_norms(self.eager, self.float64)

    @property
    def trusts_float64(self) -> bool:
        """Whether float64 is the reference: it is near eager, or rounding explains the gap, or compiled is nearer."""
        if self.float64 is None:
            return False
        compiled, eager = self._from_float64
        is_near = eager.relative <= self.max_float64_distance
        return is_near or eager.rms <= 10 * self._noise.rms or compiled.rms <= eager.rms / 2

    def errors(self) -> tuple[float, float | None]:
        """Return compiled's and eager's relative error. For integers, it is the fraction of elements that differ."""
        if not self.eager.is_floating_point():
            reference = self.eager if self.float64 is None else self.float64
            compiled, eager = (float((each != reference).double().mean()) for each in (self.compiled, self.eager))
            return compiled, None if self.float64 is None else eager
        if self.trusts_float64:
            return self._from_float64[0].relative, self._from_float64[1].relative
        return self.from_eager.relative, None

    @property
    def has_more_exact_float64(self) -> bool:
        return self.float64 is not None and self.float64.dtype != self.eager.dtype

    def rounding_error(self) -> float:
        """Return the root mean square of eager's own rounding error, as far as it is known."""
        return self._from_float64[1].rms if self.has_more_exact_float64 else self._noise.rms

    def add_float64(self, float64: torch.Tensor, *, is_random: bool) -> None:
        self.float64 = float64
        if is_random:  # float64 may have drawn other numbers
            self.max_float64_distance = min(MAX_FLOAT64_DISTANCE, 10 * TOLERANCES.get(self.eager.dtype, 0))

    def add_rerun(self, rerun: torch.Tensor, *, jittered: bool) -> None:
        """Widen the margin by the distance of another eager run from the first."""
        distance, changes_category = self._measure_rerun(rerun)
        self._noise = self._noise.maximum(distance)
        self.is_unstable |= not jittered and (changes_category or distance.relative > _UNSTABLE_ERROR)

    def add_worst_case(self, runs: list[torch.Tensor]) -> None:
        """Widen the margin by the combined distance of runs that together go as far as correct code can."""
        distances = [self._measure_rerun(run)[0] for run in runs]
        norms = (math.hypot(*(getattr(each, norm) for each in distances)) for norm in ("rms", "largest", "bias"))
        rms, largest, bias = (norm * _WORST_CASE_FACTOR / NOISE_FACTOR for norm in norms)
        self._noise = self._noise.maximum(ErrorNorms(rms, largest, bias))

    def _measure_rerun(self, rerun: torch.Tensor) -> tuple[ErrorNorms, bool]:
        """Return a rerun's distance from eager, and whether it changed an integer or where values are finite."""
        changed = _categories(rerun) != _categories(self.eager)
        self._varying = changed if self._varying is None else self._varying | changed
        if self.role == "output" and rerun.is_floating_point():
            moved = (_sample(rerun) - _sample(self.eager)).abs()
            self._sample_noise = moved if self._sample_noise is None else self._sample_noise.fmax(moved)
        return error_norms(rerun, self.eager) if rerun.is_floating_point() else ErrorNorms(), bool(changed.any())

    def is_far_beyond_noise(self) -> bool:
        """Return whether the error is so large that more reruns are unlikely to explain it."""
        return self.eager.is_floating_point() and self.from_eager.rms > 100 * self._noise.rms > 0

    def is_lost_in_noise(self) -> bool:
        """Return whether it passes only because the margin is as large as its values."""
        if not self.eager.is_floating_point() or self.from_eager.relative < NO_DIGITS_ERROR / 2:
            return False
        return self.errors()[0] > NO_DIGITS_ERROR / 2 and self.eager.numel() > 1 and not self.is_only_noise()

    def fault(self) -> str | None:
        """Return "nonfinite" or "values" if the evidence so far does not explain the difference, and else None."""
        if not self.eager.is_floating_point():
            return "values" if self._categories_differ() else None
        if not self.from_eager.all_finite and self._categories_differ():
            return "nonfinite"
        return None if self._is_close() and not self._loses_small_values() else "values"

    def _is_close(self) -> bool:
        tolerance = TOLERANCES[self.eager.dtype]
        if self.from_eager.is_within(self._noise, NOISE_FACTOR, tolerance):
            return True
        if self.from_eager.largest < self.harmless_error:
            return True
        if self.is_only_noise() and self.from_eager.largest <= max(self.negligible_error, 30 * self._noise.largest):
            return True
        compiled, eager = self._from_float64 if self.trusts_float64 else (None, None)
        return bool(compiled and eager and compiled.is_within(eager.maximum(self._noise), NOISE_FACTOR, tolerance))

    def is_only_noise(self) -> bool:
        """Return whether the exact result is zero, so that eager's values are nothing but rounding error."""
        if self.float64 is not None:
            eager = self._from_float64[1]
            return eager.reference_rms <= eager.rms / 100
        return self.from_eager.reference_rms <= max(self._noise.rms / 2, self.negligible_error)

    def _categories_differ(self) -> bool:
        compiled = _categories(self.compiled)
        wrong = compiled != _categories(self.eager)
        if self.float64 is not None:
            wrong &= (compiled != _categories(self.float64.to(self.eager.dtype))) | self._overflows_only_when_compiled()
        if self._varying is None:
            return bool(wrong.any())
        # Reruns find only some of the near ties, so allow as many again in other elements.
        return int((wrong & ~self._varying).sum()) > int(self._varying.sum())

    def _overflows_only_when_compiled(self) -> torch.Tensor:
        """Mark where compiled is not finite, and eager is far from overflowing. float64 cannot excuse that."""
        if not self.eager.is_floating_point():
            return torch.zeros((), dtype=torch.bool)
        return ~self.compiled.isfinite() & (self.eager.abs() < torch.finfo(self.eager.dtype).max / 2)

    def _loses_small_values(self) -> bool:
        """Return whether 2% of the elements are over 1% off where eager is right. Norms miss this in small elements."""
        if self.role != "output" or self.eager.element_size() < 4 or not self.from_eager.largest:
            return False
        eager, compiled = _sample(self.eager), _sample(self.compiled)
        size = eager.abs()
        lost = ((compiled - eager).abs() > 0.01 * size) & (size > 1e6 * torch.finfo(self.eager.dtype).tiny)
        if self._sample_noise is not None:  # eager may be right only because it did not use TF32 where it may
            lost &= ~((compiled - eager).abs() <= 10 * self._sample_noise)
        if self.float64 is not None:
            lost &= (_sample(self.float64) - eager).abs() <= TOLERANCES[self.eager.dtype] * size
        elif self._varying is not None:
            return False  # without float64, a lost value cannot be told from cancellation
        return float(lost.double().mean()) >= 0.02


def without_fill(tensor: torch.Tensor, filled: torch.Tensor | None) -> torch.Tensor:
    return tensor if filled is None or filled.shape != tensor.shape else tensor.masked_fill(filled, 0)


def _filled_alike(eager: torch.Tensor, compiled: torch.Tensor) -> torch.Tensor | None:
    """Mark where both hold a mask's huge value, such as -1e9. Beside it, any error in the rest would look small."""
    if not (eager.is_floating_point() and eager.numel()) or max_abs(eager) < _LEAST_FILL:
        return None
    sizes = eager.abs().nan_to_num_(0, 0)
    filled = sizes >= _LEAST_FILL
    huge = eager[filled]
    if not (huge.numel() and 0 < _FILL_GAP * float(sizes.masked_fill_(filled, 0).max()) <= float(huge.abs().min())):
        return None
    return filled if torch.allclose(compiled[filled].to(huge.dtype), huge, TOLERANCES[eager.dtype], 0) else None


def _sample(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.reshape(-1)[:: max(1, tensor.numel() // _SMALL_VALUE_SAMPLE) | 1].double()


def _categories(tensor: torch.Tensor) -> torch.Tensor:
    """Return what must match exactly: an integer's value, or whether a float is finite, NaN, +inf or -inf."""
    if not tensor.is_floating_point():
        return tensor
    return tensor.isnan().char() + 2 * tensor.isposinf().char() + 3 * tensor.isneginf().char()
