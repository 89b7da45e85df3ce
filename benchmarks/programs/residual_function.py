"""Add a bias in place inside a custom function's forward. After pytorch/pytorch#180642."""

import torch

torch.manual_seed(0)


class Shifted(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        out = x * 3
        out += 1
        return out

    @staticmethod
    def backward(ctx, grad):
        return grad * 3


@torch.compile(backend="aot_eager")
def loss(x):
    return Shifted.apply(x).square().sum()


x = torch.arange(3.0, requires_grad=True)
loss(x).backward()
print(x.grad.tolist())
