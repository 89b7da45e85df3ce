"""Fit a line with a compiled optimizer step that evaluates a closure. After pytorch/pytorch#116494."""

import torch
from torch import nn

torch.manual_seed(0)

model = nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
inputs, targets = torch.randn(16, 3), torch.randn(16, 1)


def evaluate():
    optimizer.zero_grad()
    loss = (model(inputs) - targets).square().mean()
    loss.backward()
    return loss


@torch.compile
def step():
    return optimizer.step(evaluate)


for _ in range(3):
    print(f"{step():.3f}", [round(value, 3) for value in model.weight[0].tolist()])
