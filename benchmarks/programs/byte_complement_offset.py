"""Offset readings by the two's complement of a byte constant. After pytorch/pytorch#161763."""

import torch

torch.manual_seed(0)


@torch.compile
def unwrap(readings):
    margin = torch.tensor(12, dtype=torch.uint8)
    return readings + (-margin)


for _ in range(3):
    print(f"{unwrap(torch.rand(5)).mean():.3f}")
