"""Express trial counts as a share of a search space that grows with the batch. After pytorch/pytorch#126537."""

import math

import torch

torch.manual_seed(0)


@torch.compile(dynamic=True)
def coverage(trials):
    side = math.sqrt(trials.size(0))
    configurations = math.trunc(side**44)
    return trials / torch.tensor(configurations, dtype=torch.float64)


for workers in (4, 9, 16):
    trials = torch.randint(100, 900, (workers,)).double()
    print(workers, f"{coverage(trials).sum().item():.3e}")
