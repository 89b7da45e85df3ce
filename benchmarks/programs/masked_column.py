"""Return a column of a copy, after filling part of it. After pytorch/pytorch#142118."""

import torch

torch.manual_seed(0)


@torch.compile
def column(x):
    picked = x.clone()[:, 1]
    return picked.masked_fill_(picked > 0, 0)


for _ in range(2):
    print(f"{column(torch.randn(4, 4)).sum():.3f}")
