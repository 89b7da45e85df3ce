"""Use one output of a function that asks for missing gradients as None. After pytorch/pytorch#106391."""

import torch

torch.manual_seed(0)


class Split(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.set_materialize_grads(False)
        return x * 2, x * 3

    @staticmethod
    def backward(ctx, first, second):
        return first * 2 if second is None else (first * 2 + second * 3) / 2


split = torch.compile(lambda x: Split.apply(x + 1), backend="aot_eager")
for _step in range(2):
    x = torch.ones(3, requires_grad=True)
    split(x)[0].sum().backward()
    print(x.grad.tolist())
