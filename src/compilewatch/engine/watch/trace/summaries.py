"""Reduce a tensor of any size to a few numbers, in little memory."""

import functools
import math
from typing import Any

import torch

from compilewatch.engine.internals import replay
from compilewatch.engine.internals.tensor_kinds import dtype_name
from compilewatch.engine.tensors import named_leaves, plain_parts
from compilewatch.engine.watch.trace.trace_file import SKETCH_SIZE, Summary

# The elements are laid out in rows, which are summed with random weights. The row's length is a prime, so that the
# tensor's own rows never line up with it.
_COLUMNS, _ROWS_AT_ONCE = 1021, 1024
_SEED = 0x5CE7C4


def summarize_all(value: Any, name: str, *, with_numbers: bool = False) -> dict[str, Summary | None]:
    """Return a summary of each tensor in a nested structure, by path, and perhaps of each Python number."""
    found: dict[str, Summary | None] = {}
    for path, leaf in named_leaves(value, name):
        if torch.is_tensor(leaf):
            found[path] = summarize(leaf)
        elif with_numbers and isinstance(leaf, int | float):
            is_finite, kind = abs(leaf) < 1e300, "float" if isinstance(leaf, float) else "int"
            number = float(leaf) if is_finite else 0.0
            found[path] = Summary(kind, [], abs(number), int(not is_finite), [number])
    return found


def summarize(tensor: torch.Tensor) -> Summary:
    """Of a sharded tensor, only this rank's part counts."""
    tensor = replay.when_ready(tensor)
    with replay.below_all_modes(tensor):
        shape = [] if tensor.is_nested else [*map(int, tensor.shape)]
        parts = plain_parts(tensor.coalesce() if tensor.is_sparse else tensor)
        flat = [_real_elements(part) for part in parts]
        pieces = [piece for each in flat for piece in each.split(_COLUMNS * _ROWS_AT_ONCE)]
        is_small = sum(map(len, pieces)) <= SKETCH_SIZE
        squares, nonfinite, sketch = 0.0, 0, [] if is_small else [0.0] * SKETCH_SIZE
        for number, piece in enumerate(pieces):
            values = piece.to(torch.float64)
            if not math.isfinite(square := torch.dot(values, values).item()):
                is_usable = values.abs() < 1e150  # its square fits too
                nonfinite += len(values) - int(is_usable.sum())
                values = values.where(is_usable, 0)
                square = torch.dot(values, values).item()
            squares += square
            if is_small:
                sketch += values.tolist()
            else:
                sketch = [a + b for a, b in zip(sketch, _project(values, number), strict=True)]
    return Summary(dtype_name(tensor.dtype), shape, math.sqrt(squares), nonfinite, sketch)


def _real_elements(tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.dequantize() if tensor.is_quantized else tensor
    return (torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor).reshape(-1)


def _project(values: torch.Tensor, piece: int) -> list[float]:
    row_weights, directions = _weights(values.device)
    row_weights = row_weights.roll(piece) if piece else row_weights
    rows, left_over = divmod(len(values), _COLUMNS)
    sums = row_weights[:rows] @ values[: rows * _COLUMNS].view(rows, _COLUMNS)
    sums[:left_over] += values[rows * _COLUMNS :]
    return (sums @ directions).tolist()


@functools.cache
def _weights(device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Return weights for the rows, and directions to project their sum on. Both keep a norm as it is, on average."""
    generator = torch.Generator().manual_seed(_SEED)
    uniform = torch.empty(_COLUMNS + _ROWS_AT_ONCE, SKETCH_SIZE, dtype=torch.float64, device="cpu")
    uniform.uniform_(-0.5, 0.5, generator=generator)
    weights = (uniform + 0.73 * uniform.sign()).to(device)  # none is near zero, and their mean square is 1
    return weights[_COLUMNS:, 0].contiguous(), weights[:_COLUMNS] / math.sqrt(SKETCH_SIZE)
