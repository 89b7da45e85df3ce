"""Trains a point encoder through the largest activation of each cluster. After pytorch/pytorch#168358."""

import torch
from torch import nn

torch.manual_seed(0)
encoder = nn.Linear(3, 4)
optimizer = torch.optim.SGD(encoder.parameters(), lr=0.05)


@torch.compile
def objective(points, cluster):
    peaks = torch.full((3, 4), -torch.inf).index_reduce(0, cluster, encoder(points), "amax", include_self=False)
    return peaks.square().mean()


for step in range(3):
    optimizer.zero_grad()
    loss = objective(torch.randn(12, 3), torch.arange(12) % 3)
    loss.backward()
    optimizer.step()
    print(step, f"{loss.item():.4f}", encoder.weight.grad.sum(1))
