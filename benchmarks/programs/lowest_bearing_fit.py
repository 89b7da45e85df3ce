"""Moves landmarks so that the lowest bearing in each group rises. After pytorch/pytorch#186799."""

import torch
from torch import nn

torch.manual_seed(0)
north = nn.Parameter(torch.randn(12, 3))
east = torch.randn(12, 3)
optimizer = torch.optim.SGD([north], lr=0.1)


@torch.compile
def lowest_bearing(north, east):
    return torch.atan2(north, east).amin(dim=1)


for step in range(3):
    optimizer.zero_grad()
    loss = -lowest_bearing(north, east).sum()
    loss.backward()
    optimizer.step()
    print(step, f"{loss.item():.4f}", north.grad.sum(1))
