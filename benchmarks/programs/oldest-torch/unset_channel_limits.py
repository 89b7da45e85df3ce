"""Clips channels unless one of the limits is still the unset marker. After pytorch/pytorch#183073."""

import math

import torch

torch.manual_seed(0)
UNSET = math.nan


@torch.compile
def limit(x, low, high=UNSET):
    if UNSET in [low, high]:
        return x * 1.0, "left alone"
    return x.clamp(low, high), "clipped"


x = torch.randint(-5, 6, (6,)).float()
y, note = limit(x, -1.0)
print(note, y.tolist())
