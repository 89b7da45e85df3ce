"""Pass one tensor as both inputs of a custom function. After pytorch/pytorch#183604."""

import torch

torch.manual_seed(0)


class Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx, left, right):
        ctx.save_for_backward(left, right)
        return left * right

    @staticmethod
    def backward(ctx, grad):
        left, right = ctx.saved_tensors
        return grad * right, grad * left


energy = torch.compile(lambda x: Product.apply(x, x).sum(), backend="aot_eager")
x = torch.arange(4.0, requires_grad=True)
energy(x).backward()
print(x.grad.tolist())
