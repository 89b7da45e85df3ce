"""Normalise each channel of a large image. After pytorch/pytorch#142839."""

import torch
from torch import nn

torch.manual_seed(0)
norm = torch.compile(nn.InstanceNorm2d(2))
for step in range(2):
    image = torch.rand(1, 2, 256, 256) + step
    out = norm(image)
    print(round(out.std().item(), 2), round(out.abs().mean().item(), 2))
