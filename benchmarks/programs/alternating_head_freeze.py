"""Train a two-part network whose head is frozen on every other step. After pytorch/pytorch#139476."""

import torch
from torch import nn

torch.manual_seed(0)
net = nn.Sequential(nn.Linear(5, 8), nn.ReLU(), nn.Linear(8, 1))
fast = torch.compile(net)
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
features, wanted = torch.randn(20, 5), torch.randn(20, 1)
for step in range(4):
    net[2].requires_grad_(step % 2 == 1)
    optimizer.zero_grad()
    loss = (fast(features) - wanted).square().mean()
    loss.backward()
    optimizer.step()
    print(step, f"{loss.item():.5f}", net[2].weight.grad is None, f"{net[2].weight.sum().item():.5f}")
