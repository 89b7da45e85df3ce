"""Forks a signal and merges the two gradients in place. After pytorch/pytorch#141111."""

import torch

torch.manual_seed(0)


class Fork(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone(), x.clone()

    @staticmethod
    def backward(ctx, left, right):
        return left.add_(right)


@torch.compile
def fork(x):
    return Fork.apply(x)


x = torch.randn(4, requires_grad=True)
left, right = fork(x)
(left.square() + right.sin()).sum().backward()
print([round(v, 3) for v in x.grad.tolist()])
