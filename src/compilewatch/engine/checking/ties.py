"""Find the decisions in a model that rounding could tip, and run eager with each of them tipped.

A ReLU's input may be within a rounding error of zero, and the two largest values in a max-pool's window may be within a
rounding error of each other. We call that a near tie. Correct code may settle it either way, and the gradients then
differ by far more than rounding. Random noise finds such a tie only by luck, so they are looked for one by one:

1. A jittered run records the operand of each decision. Its distance from eager's is that operand's rounding error.
2. Two more runs move the near ties, and nothing else. Each tie falls the other way in one of the two.

Whichever ties the compiled code settled differently are among these, so the two runs bound what ties can explain.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch

from compilewatch.engine.internals.dispatch import InsteadOfEachOperator
from compilewatch.engine.internals.tensor_kinds import has_plain_storage
from compilewatch.engine.process.phases import own_work
from compilewatch.engine.tensors import Function

# A near tie is within this many rounding errors of falling the other way.
_WINDOW = 6
# An element whose margin is this many times its own rounding error is just a small value, and not a tie.
_MAX_MARGIN_IN_OWN_ERRORS = 1000
# An error of more than this many epsilons is not rounding. It comes from an earlier decision that was tipped.
_MAX_WINDOW_IN_EPS = 4000

# ATen operators that compare an operand with thresholds: the operand's position, and how to get the thresholds from the
# arguments. Most activations decide in their backward operator. ReLU does not, because it saves only its result.
_THRESHOLDS: dict[str, tuple[int, Callable[[Any], Any]]] = {
    **dict.fromkeys(["relu", "relu_", "sgn", "sign"], (0, lambda args: [0])),
    **dict.fromkeys(["gt", "ge", "lt", "le"], (0, lambda args: [args[1]])),  # also the backward of clamp and maximum
    **dict.fromkeys(["leaky_relu_backward", "_prelu_kernel_backward"], (1, lambda args: [0])),
    **dict.fromkeys(["hardswish_backward", "hardsigmoid_backward"], (1, lambda args: [-3, 3])),
    **dict.fromkeys(["softshrink_backward", "hardshrink_backward"], (1, lambda args: [-args[2], args[2]])),
    "hardtanh_backward": (1, lambda args: args[2:4]),
    "elu_backward": (5, lambda args: [0]),
}
# Operators that return the largest or smallest elements and their indices. A pool has the number of its dimensions.
_POOLS = {
    **dict.fromkeys(["max_pool2d_with_indices", "adaptive_max_pool2d"], 2),
    **dict.fromkeys(["max_pool3d_with_indices", "adaptive_max_pool3d"], 3),
}
_REDUCTIONS = ("max", "min")
# The backward pass of amax, amin and max() has no indices. It looks for the elements that equal the result.
_EQUALS = "eq"


class NearTies:
    """Provides the contexts for the runs above. Every run must make the same calls, from the same state."""

    def __init__(self) -> None:
        self._jittered: list[tuple[str, list[Any]]] = []  # each decision's operator and operands, in order
        self.found_any = False  # known after the first tipping run

    def recording(self, jitter: InsteadOfEachOperator) -> InsteadOfEachOperator:
        """Return the context for the jittered run, given the one that adds the noise."""

        def record(name: str, operator: Function, args: Any, kwargs: Any) -> Any:
            with own_work("looking for near ties"):
                if operands := _operands(name, args):
                    copies = [x.detach().to("cpu", copy=True) if torch.is_tensor(x) else x for x in operands]
                    self._jittered.append((name, copies))
            return jitter.handler(name, operator, args, kwargs)

        return InsteadOfEachOperator(record)

    def tipping(self, pair: int, *, first: bool) -> InsteadOfEachOperator:
        """Return the context for the first or second run of a pair. Each pair splits the ties between its runs anew."""
        recorded = enumerate(self._jittered)

        def handler(name: str, operator: Function, args: Any, kwargs: Any) -> Any:
            operands = _operands(name, args)
            return tip(name, operator, args, kwargs, operands) if operands else operator(*args, **kwargs)

        @own_work("tipping near ties")
        def tip(name: str, operator: Function, args: Any, kwargs: Any, operands: list[Any]) -> Any:
            number, (recorded_name, jittered) = next(recorded, (0, ("", list[Any]())))
            if recorded_name != name or _shapes(jittered) != _shapes(operands):
                return operator(*args, **kwargs)  # the model took another path
            in_this_run = partial(self._share_of_run, seed=pair * len(self._jittered) + number, first=first)
            jittered = [each.to(operands[0].device) if torch.is_tensor(each) else each for each in jittered]
            if name == _EQUALS:
                return _tip_equality(operator(*args, **kwargs), operands, jittered, in_this_run)
            if name not in _THRESHOLDS:
                dims = range(-_POOLS[name], 0) if name in _POOLS else [args[1] % args[0].dim() - args[0].dim()]
                return _tip_selection(
                    lambda x: operator(x, *args[1:], **kwargs), dims, args[0], jittered[0], in_this_run
                )
            position, tipped = _THRESHOLDS[name][0], _tip_thresholds(operands, jittered, in_this_run)
            if name.endswith("_"):
                tipped = args[position].copy_(tipped)
            return operator(*args[:position], tipped, *args[position + 1 :], **kwargs)

        return InsteadOfEachOperator(handler)

    def _share_of_run(self, is_tie: torch.Tensor, *, seed: int, first: bool) -> torch.Tensor:
        """Mark the ties that one run of a pair tips. A coin decides for each position, and falls alike in both runs."""
        if not is_tie.any():
            return is_tie
        self.found_any = True
        generator = torch.Generator().manual_seed(seed)
        coins = torch.randint(2, is_tie.shape, generator=generator, dtype=torch.bool, device="cpu")
        return is_tie & (coins == first).to(is_tie.device)


def _operands(name: str, args: Any) -> list[Any]:
    """Return what an operator decides on, followed by its thresholds. The list is empty if it decides nothing.

    16-bit operands are left out. So many of their elements are near ties that tipping them all would excuse anything.
    """
    if name in _THRESHOLDS:
        position, thresholds = _THRESHOLDS[name]
        operands = [args[position], *thresholds(args)]
    elif name == _EQUALS and torch.is_tensor(args[1]) and args[0].shape != args[1].shape:
        operands = sorted(args[:2], key=torch.numel, reverse=True)
    elif name in _POOLS or (name in _REDUCTIONS and len(args) > 1 and isinstance(args[1], int) and args[0].dim()):
        operands = [args[0]]
    else:
        return []
    if name.startswith("relu") and not args[0].requires_grad:
        return []  # only its gradient jumps at zero, so inference need not pay for a copy
    is_plain = all(has_plain_storage(each) or isinstance(each, int | float) for each in operands)
    return operands if is_plain and getattr(operands[0], "dtype", None) in (torch.float32, torch.float64) else []


def _tip_thresholds(operands: list[Any], jittered: list[Any], in_this_run: Function) -> torch.Tensor:
    """Return the operand, with this run's near ties moved to the other side of their threshold."""
    operand: torch.Tensor = operands[0]
    for threshold, jittered_threshold in zip(operands[1:], jittered[1:], strict=True):
        margin, jittered_margin = operands[0] - threshold, jittered[0] - jittered_threshold
        window = _window(operands[0], margin - jittered_margin)
        is_tie = _are_near_ties(margin, jittered_margin, window, _max_window(operands[0]))
        if is_tie.any():
            # Exactly on the threshold, either side may be the other one, so each run of the pair takes one.
            chosen = in_this_run(is_tie)
            side = torch.where(margin == 0, chosen * 2 - 1, -margin.sign())
            moved = threshold + side * window
            operand = torch.where(chosen | (is_tie & (margin == 0)), moved, operand).to(operand.dtype)
    return operand


def _tip_selection(
    select: Function, dims: Sequence[int], operand: torch.Tensor, jittered: torch.Tensor, in_this_run: Function
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return a maximum's values and indices, with the runner-up's index in each of this run's near ties."""
    values, winners = select(operand)

    def at(tensor: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
        if len(dims) > 1:
            return tensor.flatten(dims[0]).gather(-1, indices.flatten(dims[0])).view(indices.shape)
        kept = indices if indices.dim() == tensor.dim() else indices.unsqueeze(dims[0])
        return tensor.gather(dims[0], kept).view(indices.shape)

    window = math.sqrt(2) * _window(operand, operand - jittered)  # both of the rivals have a rounding error
    runners_up, jittered_values = winners, at(jittered, winners)
    for favored in _halves(operand, dims) if window else ():
        rivals = select(operand + window * favored)[1]
        is_tie = _are_near_ties(values - at(operand, rivals), jittered_values - at(jittered, rivals), window, window)
        runners_up = torch.where(is_tie, rivals, runners_up)
    return values, winners.copy_(torch.where(in_this_run(runners_up != winners), runners_up, winners))


def _tip_equality(equal: torch.Tensor, operands: list[Any], jittered: list[Any], in_this_run: Function) -> torch.Tensor:
    """Return where a tensor equals its maximum, with the runner-up marked instead in each of this run's near ties."""
    operand, maximum = operands
    window = math.sqrt(2) * _window(operand, operand - jittered[0])
    rivals = _are_near_ties(operand - maximum, jittered[0] - jittered[1], window, window) & ~equal
    has_rival = (rivals.sum_to_size(maximum.shape) > 0) & (equal.sum_to_size(maximum.shape) > 0)
    return torch.where(in_this_run(has_rival), rivals, equal)


def _window(operand: torch.Tensor, errors: torch.Tensor) -> float:
    """Return how close a near tie is, given an operand's rounding errors."""
    return min(_WINDOW * _typical_size(errors), _max_window(operand))


def _max_window(operand: torch.Tensor) -> float:
    return _MAX_WINDOW_IN_EPS * torch.finfo(operand.dtype).eps * _typical_size(operand)


def _typical_size(values: torch.Tensor) -> float:
    """Return the root mean square of the finite values that are not zero."""
    values = values.nan_to_num(0, 0, 0)
    return float(torch.linalg.vector_norm(values)) / math.sqrt(max(1, int(values.count_nonzero())))


def _are_near_ties(margin: torch.Tensor, jittered: torch.Tensor, window: float, max_window: float) -> torch.Tensor:
    """Mark the margins that rounding could tip: those within the operand's `window`, or within their own.

    A margin that is zero in both runs is an exact tie, such as one between two copies of a value. Every implementation
    sees that tie, and must settle it as eager does.
    """
    errors, size = (margin - jittered).abs(), margin.abs()
    is_near = size < (_WINDOW * errors).clamp(window, max_window)
    return is_near & torch.where(errors > 0, size < _MAX_MARGIN_IN_OWN_ERRORS * errors, size > 0)


def _halves(operand: torch.Tensor, dims: Sequence[int]) -> Iterator[torch.Tensor]:
    """Yield masks such that, for any two positions along `dims`, some mask has the first and not the second."""
    for dim in dims:
        positions = torch.arange(operand.size(dim), device=operand.device).view(-1, *[1] * (-dim - 1))
        for bit in range((operand.size(dim) - 1).bit_length()):
            mask = (positions >> bit & 1).to(operand.dtype)
            yield from (mask, 1 - mask)


def _shapes(operands: list[Any]) -> list[object]:
    return [getattr(each, "shape", None) for each in operands]
