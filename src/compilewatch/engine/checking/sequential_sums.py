"""Run eager with the rounding errors of adding up each sum one term after another, as Inductor does on a CPU.

Eager adds in pairs, or in double precision. A running sum is as good only while its errors cancel. If many terms
are equal, each addition rounds the same way, and the error grows with their number. The gradient of a global average
pool is such a case, and a batch norm before it then magnifies the error. Jitter is far too small to show that.
"""

import math
import re
from typing import Any

import torch

from compilewatch.engine.internals.dispatch import InsteadOfEachOperator, decomposition_of
from compilewatch.engine.internals.tensor_kinds import has_plain_storage
from compilewatch.engine.process.phases import own_work
from compilewatch.engine.tensors import Function

_LONGEST_RUN = 4096  # Inductor starts a new running sum after this many terms
_HIDES_SUMS = re.compile(r"native_\w+_norm_backward|_(log_)?softmax_backward_data")  # the names of ATen operators


def add_sequentially() -> InsteadOfEachOperator:
    """Return a context in which sums and means have those errors, even inside the backward pass of a norm."""

    def handler(name: str, operator: Function, args: Any, kwargs: Any) -> Any:
        is_plain = bool(args) and has_plain_storage(args[0]) and "out" not in kwargs
        if is_plain and _HIDES_SUMS.fullmatch(name) and (decomposition := decomposition_of(operator)):
            with own_work(f"decomposing {name}"), InsteadOfEachOperator(handler):
                return decomposition(*args, **kwargs)
        result = operator(*args, **kwargs)
        if is_plain and name in ("sum", "mean") and result.dtype in (torch.float32, torch.float64) and args[0].dim():
            with own_work("adding up a sum term by term"):
                dims = list(args[1] if len(args) > 1 and args[1] else range(args[0].dim()))
                terms = args[0].movedim(dims, list(range(-len(dims), 0))).reshape(result.numel(), -1)
                errors = _running_sum_errors(terms.to(result.dtype)).view(result.shape)
                result += errors / terms.size(1) if name == "mean" else errors
        return result

    return InsteadOfEachOperator(handler)


def _running_sum_errors(rows: torch.Tensor) -> torch.Tensor:
    """Return the rounding error of adding up each row from left to right."""
    length = min(rows.size(1), _LONGEST_RUN)
    padding = math.ceil(rows.size(1) / length) * length - rows.size(1)
    runs = torch.nn.functional.pad(rows, (0, padding)).view(rows.size(0), -1, length)
    before, terms = runs.cumsum(-1)[..., :-1], runs[..., 1:]
    return (before + terms).sub_(before).sub_(terms).nan_to_num_(0, 0, 0).sum((1, 2))
