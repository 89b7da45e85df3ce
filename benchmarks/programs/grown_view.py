"""Grow a flat view of an intermediate. After pytorch/pytorch#191449."""

import torch

torch.manual_seed(0)


@torch.compile
def reserve(x):
    base = x + 1
    base.view(-1).resize_(6)
    return base + 1


for _ in range(2):
    print(tuple(reserve(torch.zeros(1)).shape))
