"""Invert a badly conditioned matrix, where compiled code is no worse than eager. After pytorch/pytorch#150165."""

import torch
from torch import nn

torch.manual_seed(0)


@torch.compile
def invert(x):
    return torch.inverse(
        nn.functional.interpolate(x, size=(8, 8), mode="bilinear", align_corners=True) + 0.1 * torch.eye(8)
    )


for _ in range(3):
    print(tuple(invert(torch.randn(1, 2, 4, 4)).shape))
