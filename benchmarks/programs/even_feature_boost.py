"""Trains a layer whose even features are boosted in place. After pytorch/pytorch#93363."""

import torch
from torch import nn

torch.manual_seed(0)


@torch.compile
def boost(features):
    features.mul_(1.5).add_(0.25)


layer = nn.Linear(5, 8)
optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)
inputs, targets = torch.randn(16, 5), torch.randn(16, 8)
for step in range(4):
    hidden = torch.tanh(layer(inputs)) * 2
    boost(hidden[:, ::2])
    loss = (hidden - targets).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(step, f"{loss.item():.4f}", f"{layer.weight.grad.norm().item():.4f}")
