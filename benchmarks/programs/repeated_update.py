"""Differentiate a function that adds to one column twice. After pytorch/pytorch#136662."""

import torch

torch.manual_seed(0)


def cost(x):
    totals = torch.zeros_like(x)
    totals[:, 0] += x[:, 1].abs()
    totals[:, 0] += x[:, 1].abs()
    return totals.sum()


slope = torch.compile(torch.func.grad(cost))
for _ in range(3):
    print(slope(torch.randn(2, 3)).tolist())
