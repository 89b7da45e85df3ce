"""Counts the forward and backward visits of a layer while training. After pytorch/pytorch#154820."""

import torch
from torch import nn

torch.manual_seed(0)


class Visit(torch.autograd.Function):
    @staticmethod
    def forward(ctx, hidden, tally):
        tally += 1
        ctx.tally = tally
        return hidden * 1.0

    @staticmethod
    def backward(ctx, gradient):
        ctx.tally.add_(100)
        return gradient, None


layer = nn.Linear(4, 2)
tally = torch.zeros(())


@torch.compile
def loss_of(inputs):
    return Visit.apply(layer(inputs), tally).square().mean()


optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)
for step in range(3):
    loss = loss_of(torch.randn(8, 4))
    print(step, f"{loss.item():.4f}", "tally after forward", tally.item())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(step, "tally after backward", tally.item())
