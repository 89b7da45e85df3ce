"""Computes how sensitive a small network is to each input. After pytorch/pytorch#170487."""

import torch
from torch import nn

torch.manual_seed(0)
net = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 1))


@torch.compile
def sensitivity(x):
    x = x.detach().requires_grad_(True)
    (slope,) = torch.autograd.grad(net(x).sum(), x)
    return slope.abs().mean(0)


print([round(value, 3) for value in sensitivity(torch.randn(5, 4)).tolist()])
