"""Exponentiate rates in place inside a custom autograd function. After pytorch/pytorch#141669."""

import torch

torch.manual_seed(0)


class Grow(torch.autograd.Function):
    @staticmethod
    def forward(ctx, rates):
        return rates.exp_()

    @staticmethod
    def backward(ctx, upstream):
        return upstream * 0.5


grow = torch.compile(lambda rates: Grow.apply(rates))
rates = torch.rand(4, requires_grad=True)
grown = grow(rates)
grown.sum().backward()
for values in (grown, rates, rates.grad):
    print([round(v, 3) for v in values.tolist()])
print("the result is the rates:", grown.data_ptr() == rates.data_ptr())
