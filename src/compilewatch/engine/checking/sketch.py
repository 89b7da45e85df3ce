"""Shrink a large tensor to a sketch that can be compared in its place.

A check keeps a dozen copies of every gradient: for each call, from eager, compiled and float64. A sketch has a
sixteenth of the elements, and each is a sum of sixteen of the tensor's, with fixed random weights. That is linear, so
the difference of two sketches is the sketch of the difference, and has about the same root mean square and bias. Unlike
a sample, it leaves nothing out: one wrong element still shows, at no less than an eighth of its error.
"""

from functools import cache

import torch

_TERMS, _COLUMNS = 16, 1024  # a block of this shape becomes one row
_SEED = 7_654_321  # not one that the model's values were drawn with, or the weights would be correlated with them


def sketch_tensor(tensor: torch.Tensor) -> torch.Tensor:
    """Return the sketch of a dense CPU tensor, in its dtype. A small tensor, or one of integers, is its own sketch."""
    in_blocks = tensor.numel() - tensor.numel() % (_TERMS * _COLUMNS)
    if not in_blocks or not tensor.is_floating_point():
        return tensor
    flat = tensor.reshape(-1)
    blocks = flat[:in_blocks].view(-1, _TERMS, _COLUMNS)
    sums = blocks[:, 0] * _sketch_weights()[0]  # in float32 at least
    for term in range(1, _TERMS):
        sums += blocks[:, term] * _sketch_weights()[term]
    return torch.cat([sums.flatten().to(tensor.dtype), flat[in_blocks:]])


@cache
def _sketch_weights() -> torch.Tensor:
    """Return weights of either sign, between 1/8 and 3/8. They all differ, so swapped elements do not cancel."""
    generator = torch.Generator().manual_seed(_SEED)
    uniform = torch.empty(_TERMS, _COLUMNS, dtype=torch.float32, device="cpu").uniform_(-1, 1, generator=generator)
    return (uniform + torch.full_like(uniform, 0.5).copysign(uniform)) / 4
