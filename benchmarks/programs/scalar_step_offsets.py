"""Accumulate step sizes, where the default is a single number. After pytorch/pytorch#193263."""

import torch

torch.manual_seed(0)


@torch.compile
def shift(x, steps=None):
    if steps is None:
        steps = torch.full((), 0.5)
    return x + steps.cumsum(-1)


for _ in range(3):
    print(f"{shift(torch.rand(4)).sum():.3f}")
