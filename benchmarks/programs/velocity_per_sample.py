"""Differentiate a path by time for each sample, in forward mode. After pytorch/pytorch#151196."""

import torch

torch.manual_seed(0)


def position(time, start):
    return start * (1 - time) + (2 * time).sin()


velocity = torch.compile(torch.vmap(torch.func.jacfwd(position)), backend="aot_eager")

for _ in range(2):
    print(f"{velocity(torch.rand(4), torch.randn(4, 3)).sum():.3f}")
