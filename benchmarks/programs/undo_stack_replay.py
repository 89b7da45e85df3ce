"""Undo scalings from an iterator that walks a list backwards. After pytorch/pytorch#196212."""

import torch

torch.manual_seed(0)


@torch.compile(backend="eager")
def undo(x, factors):
    for factor in iter(factors):
        x = (x - 1) / factor
    return x


for history in ([2.0, 4.0], [3.0, 0.5, 2.0]):
    print(f"{undo(torch.rand(4), reversed(history)).sum():.3f}")
