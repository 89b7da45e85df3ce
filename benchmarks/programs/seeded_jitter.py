"""Seed Python's generator inside the compiled augmentation. After pytorch/pytorch#197101."""

import random

import torch

torch.manual_seed(0)


@torch.compile(backend="eager")
def jitter(x, seed):
    random.seed(seed)
    return x + random.uniform(0, 1)


for _ in range(3):
    print(f"{jitter(torch.zeros(1), 3).item():.3f}")
