"""Normalise readings stuck at a huge value. After pytorch/pytorch#173793."""

import torch

torch.manual_seed(0)
norm = torch.compile(torch.nn.LayerNorm(32))
with torch.no_grad():
    for level in (1.0, 2.0**126):
        print(norm(torch.full((2, 32), level))[0, :4].round(decimals=3))
