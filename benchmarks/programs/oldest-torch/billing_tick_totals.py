"""Computes billing period boundaries in nanoseconds. After pytorch/pytorch#183901."""

import torch

torch.manual_seed(0)


@torch.compile
def boundaries(start):
    period = torch.tensor([1_250_000_000], dtype=torch.int64)
    return start + torch.arange(12, dtype=torch.int64) * period


start = torch.randint(0, 1000, (1,))
print(boundaries(start).tolist())
