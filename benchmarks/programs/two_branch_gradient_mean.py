"""Trains through a fork that averages the gradients of its used arms. After pytorch/pytorch#118396."""

import torch
from torch import nn

torch.manual_seed(0)


class Fork(torch.autograd.Function):
    @staticmethod
    def forward(ctx, hidden):
        ctx.set_materialize_grads(False)
        return hidden.clone(), hidden.clone()

    @staticmethod
    def backward(ctx, left, right):
        used = [gradient for gradient in (left, right) if gradient is not None]
        return sum(used) / len(used)


trunk = nn.Linear(4, 3)


@torch.compile
def arms(inputs):
    left, right = Fork.apply(trunk(inputs))
    return left.tanh(), right.sigmoid()


optimizer = torch.optim.SGD(trunk.parameters(), lr=0.3)
inputs, targets = torch.randn(10, 4), torch.rand(10, 3)
for step in range(4):
    left, right = arms(inputs)
    loss = (left - targets).square().mean()
    if step % 2:
        loss = loss + (right - targets).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(step, f"{loss.item():.4f}", f"{trunk.weight.grad.norm().item():.4f}")
