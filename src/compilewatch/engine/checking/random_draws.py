"""Check compiled code that draws its own random numbers, and whose values therefore cannot be compared with eager's.

Two things must hold whatever the draws are:

- Over many calls, the results are distributed as eager's are.
- With a fixed seed, the gradients are those of the forward pass. They are not if the backward pass uses other draws.

Under `ddp` and `fsdp`, the ranks decide together which steps to make.
Repro scripts copy this code; see scripts/copy_source.py.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from itertools import pairwise
from typing import Any
from unittest.mock import patch

import torch

from compilewatch.engine.checking.snapshot import to_dense_cpu
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.internals.dispatch import InsteadOfEachOperator
from compilewatch.engine.internals.inductor_draws import are_same_states, generator_states
from compilewatch.engine.internals.tensor_kinds import has_plain_storage
from compilewatch.engine.ranks import from_every_rank, on_any_rank, rank_count
from compilewatch.engine.seeds import seed_all
from compilewatch.engine.subjects.workloads.base import Workload
from compilewatch.engine.subjects.workloads.parallel import own_shard
from compilewatch.engine.tensors import named_leaves

# A few calls choose the most suspicious statistic of each tensor, and more calls with new draws test only that one.
# Each round has a number of calls, and the least Welch's t that counts. Chance reaches the second about once in 10^7.
_SCREENING, _CONFIRMING = (8, 4), (32, 6)
_MIN_STANDARD_ERROR = 0.005  # of a statistic, so that a tiny but steady difference is not a fault
_MAX_TENSORS = 4  # of the outputs, and again of the gradients
_MAX_SAMPLED_ELEMENTS = 1 << 16
_STATISTICS = ("mean", "mean size", "variance", "distance from the mean", "correlation from one call to the next")

_STEP_SIZES = (1e-3, 1e-4, 1e-2)  # for finite differences, relative to the weights
_MIN_SLOPE_ERROR = 0.01
_WEIGHT_GROUPS = 3  # tested apart, because a fault reaches only the layers before it
_SLOPE_SEEDS = range(1, 6)
UNKNOWN_BACKWARD_DRAWS = (
    "its backward pass must repeat the forward pass's random numbers, as under activation checkpointing, and finite "
    'differences cannot show whether it does. Check it in float32, or compile with options={"fallback_random": True}'
)


class RandomCheck:
    """Takes an eager and a compiled workload that have made the same calls. Every step starts from the same state."""

    def __init__(self, eager: Workload, compiled: Workload) -> None:
        self._eager, self._compiled = eager, compiled
        self._start = {name: tensor.detach().clone() for name, tensor in _writable_state(compiled).items()}
        dtypes = [compiled.instance.settings.autocast or torch.float32, *(each.dtype for each in self._start.values())]
        self._eps = max(torch.finfo(dtype).eps for dtype in dtypes if dtype.is_floating_point)
        self.checked_gradients = True  # False if it stays unknown which draws the backward pass uses

    def faults(self) -> list[Verdict]:
        return [*self._distribution_faults(), *self._gradient_faults()]

    def _step(self, workload: Workload, changed: dict[str, torch.Tensor] | None = None) -> Any:
        values = self._start | (changed or {})
        for name, tensor in _writable_state(workload).items():
            if name in values and values[name].shape == tensor.shape:
                tensor.data.copy_(values[name])
        return workload.step()

    def _distribution_faults(self) -> Iterator[Verdict]:
        screened = self._t_values(_SCREENING[0], seed=100)
        suspects = {name: int(t.argmax()) for name, t in screened.items() if t.max() > _SCREENING[1]}
        confirmed = self._t_values(_CONFIRMING[0], seed=200) if on_any_rank(bool(suspects)) else {}
        for name, index in suspects.items():
            if name in confirmed and confirmed[name][index] > _CONFIRMING[1]:
                what = _STATISTICS[index] if index < len(_STATISTICS) else "correlation between elements"
                detail = f"the random values of {name} differ from eager's in their {what}"
                yield Verdict("mismatch", detail, "random", tensor=name)

    def _t_values(self, calls: int, seed: int) -> dict[str, torch.Tensor]:
        """Return, for each random tensor, by how many standard errors each of its statistics differs from eager's."""
        eager, compiled = self._draw(self._eager, calls, seed), self._draw(self._compiled, calls, seed + 1)
        t_values = {}
        for name in (name for name in eager if name in compiled and eager[name].shape == compiled[name].shape):
            both = torch.stack([eager[name], compiled[name]])
            spread, rounding = eager[name].var(0).mean().sqrt(), self._eps * both.square().mean().sqrt()
            if spread > 8 * rounding:
                mean = both.mean((0, 1))
                statistics = torch.stack([_statistics((side - mean) / spread, mean.sign()) for side in both])
                variance = statistics.var(1).sum(0) / calls + (_MIN_STANDARD_ERROR + rounding / spread) ** 2
                t_values[name] = (statistics[0].mean(0) - statistics[1].mean(0)).abs() / variance.sqrt()
        return t_values

    def _draw(self, workload: Workload, calls: int, seed: int) -> dict[str, torch.Tensor]:
        """Return a part of some outputs and gradients, with one row for each call."""
        seed_all(seed)  # only once, so that a generator that does not advance shows
        rows: dict[str, list[torch.Tensor]] = {}
        for _ in range(calls):
            outputs = [each for each in named_leaves(self._step(workload), "output") if has_plain_storage(each[1])]
            # The ranks average their gradients, which hides how each is distributed.
            gradients = list(_gradients(workload).items()) if rank_count() == 1 else []
            for name, tensor in [*outputs[:_MAX_TENSORS], *gradients[:: len(gradients) // _MAX_TENSORS + 1]]:
                rows.setdefault(name, []).append(_corner(tensor))
        steady = (name for name, parts in rows.items() if [each.shape for each in parts] == [parts[0].shape] * calls)
        draws = {name: torch.stack(rows[name]) for name in steady}
        # Two outputs may each be distributed well, and yet share their draws. Joined, they show that as a correlation.
        for first, second in pairwise([name for name, _ in outputs if name in draws]):
            if draws[first].shape == draws[second].shape:
                draws[f"{first} and {second}"] = torch.cat([draws[first], draws[second]], 1)
        return draws

    def _gradient_faults(self) -> Iterator[Verdict]:
        """Yield a fault for each group of weights whose gradients miss the slope for every seed, unlike eager's."""
        names = [name for name in _gradients(self._compiled) if name.removesuffix(".grad") in self._start]
        names, has_slopes = from_every_rank(names)[0], True  # another rank's shard may be empty
        size, tolerance = len(names) // _WEIGHT_GROUPS + 1, max(_MIN_SLOPE_ERROR, 8 * self._eps)
        for group in (names[start : start + size] for start in range(0, len(names), size)):
            for seed in _SLOPE_SEEDS:
                if (error := self._slope_error(self._compiled, group, seed, tolerance)) <= tolerance:
                    break
                if self._slope_error(self._eager, group, seed, tolerance / 4) > tolerance / 4:
                    has_slopes = False  # the model is not smooth, or stops some gradients on purpose
                    break
            else:
                detail = f"{group[0]} is {error:.0%} off the slope of the forward pass, so the backward pass may"
                yield Verdict("mismatch", f"{detail} use other random numbers", "random", tensor=group[0])
        if has_slopes:
            return
        # A backward pass gets the forward pass's draws as saved tensors, unless the model asks to compute them again.
        if self._draws_in_backward(self._eager, even_if_undone=True):
            self.checked_gradients = False
        elif self._draws_in_backward(self._compiled, even_if_undone=False):
            detail = "the backward pass draws random numbers of its own, and eager's does not"
            yield Verdict("mismatch", detail, "random", tensor=names[0])

    def _draws_in_backward(self, workload: Any, *, even_if_undone: bool) -> bool:
        """Checkpointing puts the generator back afterwards, so its draws show only at the operators themselves."""
        backward, drew = workload.backward, []

        def watched(function: Any, *args: Any, **kwargs: Any) -> Any:
            before = generator_states()
            result = function(*args, **kwargs)
            drew.append(not are_same_states(before, generator_states()))
            return result

        def watched_backward(*args: Any) -> None:
            each_operator = InsteadOfEachOperator(lambda _, operator, args, kwargs: watched(operator, *args, **kwargs))
            with each_operator if even_if_undone else nullcontext():
                watched(backward, *args)

        with patch.object(workload, "backward", watched_backward):
            self._step(workload)
        return on_any_rank(any(drew))

    def _slope_error(self, workload: Workload, names: list[str], seed: int, enough: float) -> float:
        """Move weights along their gradients, and return the relative error of the change that the gradients predict.

        Step sizes are tried until the error is small `enough`, and the smallest error is returned.
        """

        def objective(changed: dict[str, torch.Tensor]) -> float:
            seed_all(seed)
            return _mean_of_ranks(workload.objective(self._step(workload, changed)))

        objective({})
        found = _gradients(workload)
        gradients = {name.removesuffix(".grad"): found[name].clone() for name in names if name in found}
        directions = {
            name: gradient / gradient.norm() * (self._start[name].norm() or 1)  # weights may start at zero
            for name, gradient in gradients.items()
            if gradient.is_floating_point() and gradient.norm() > 0
        }
        # Every rank has all of a gradient under DDP, and a part of it under FSDP.
        whole = workload.state()["parameter"]
        shares = {name: rank_count() if hasattr(whole.get(name), "to_local") else 1 for name in directions}
        smallest = torch.inf if on_any_rank(bool(directions)) else 0
        for step_size in _STEP_SIZES:
            if smallest > enough:
                up, down = (
                    {n: self._start[n] + sign * step_size * d for n, d in directions.items()} for sign in (1, -1)
                )
                changes = (shares[n] * float((gradients[n].double() * (up[n] - down[n])).sum()) for n in directions)
                if predicted := _mean_of_ranks(sum(changes)):
                    smallest = min(smallest, abs((objective(up) - objective(down)) / predicted - 1))
        return smallest


def _mean_of_ranks(value: float) -> float:
    return sum(from_every_rank(value)) / rank_count()


def _writable_state(workload: Workload) -> dict[str, torch.Tensor]:
    state = {
        name: own_shard(each)
        for role, values in workload.state().items()
        if role != "gradient"
        for name, each in values.items()
    }
    return {name: each for name, each in state.items() if has_plain_storage(each) and 0 not in each.stride()}


def _gradients(workload: Workload) -> dict[str, torch.Tensor]:
    gradients = {name: own_shard(each) for name, each in workload.state().get("gradient", {}).items()}
    return {name: each for name, each in gradients.items() if has_plain_storage(each)}


def _corner(tensor: torch.Tensor) -> torch.Tensor:
    """Return a copy of a block of adjacent elements, with four dimensions."""
    while tensor.numel() > _MAX_SAMPLED_ELEMENTS:
        tensor = tensor.chunk(2, tensor.shape.index(max(tensor.shape)))[0]
    block = to_dense_cpu(tensor).double().nan_to_num(0, 0, 0)
    return block.reshape(-1, *(1, 1, 1, *block.shape)[-3:])


def _statistics(deviations: torch.Tensor, signs: torch.Tensor) -> torch.Tensor:
    """Return a row for each call: the `_STATISTICS`, and then the autocorrelation at every offset.

    Dropout moves an element towards or away from zero. So two elements with the same draw agree only after their
    deviations are multiplied by their signs.
    """
    dims, outwards = (1, 2, 3, 4), deviations * signs
    values = deviations, outwards, deviations**2, deviations.abs(), deviations * deviations.roll(1, 0)
    means = [each.mean(dims) for each in values]
    spectra = [torch.fft.rfftn(each.float(), dim=dims).abs().square() for each in (deviations, outwards)]
    correlations = [torch.fft.irfftn(each, signs.shape, dims).flatten(1)[:, 1:] / signs.numel() for each in spectra]
    return torch.cat([torch.stack(means, 1).float(), *correlations], 1)
