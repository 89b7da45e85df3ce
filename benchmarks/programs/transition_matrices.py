"""Exponentiate rate matrices that a convolution predicts. After pytorch/pytorch#188222."""

import torch
from torch import nn

torch.manual_seed(0)
conv = nn.Conv2d(8, 12, 1, groups=2, bias=False).eval()


@torch.compile
def transitions(x):
    return torch.linalg.matrix_exp(conv(x.sinh()))


with torch.no_grad():
    out = transitions(torch.rand(2, 8, 6, 6))
print(tuple(out.shape), round(out.mean().item(), 2))
