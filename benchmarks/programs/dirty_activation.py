"""Call an in-place custom function without using what it returns. After pytorch/pytorch#184113."""

import torch

torch.manual_seed(0)


class Halve(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(0.5)

    @staticmethod
    def backward(ctx, grad):
        return grad * 0.5


@torch.compile(backend="aot_eager")
def loss(weight):
    hidden = weight + 1
    Halve.apply(hidden)
    return hidden.square().sum()


weight = torch.arange(3.0, requires_grad=True)
loss(weight).backward()
print(weight.grad.tolist())
