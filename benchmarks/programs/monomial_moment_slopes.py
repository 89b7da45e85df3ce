"""Prints the moments of a sample and their slopes, order by order. After pytorch/pytorch#185715."""

import torch

torch.manual_seed(0)


@torch.compile(dynamic=True)
def moment(sample, order):
    return sample.pow(order).mean()


sample = (torch.rand(9) + 0.5).requires_grad_()
for order in (3, 2, 1, 0):
    value = moment(sample, order)
    (slope,) = torch.autograd.grad(value, sample)
    print(order, f"{value.item():.4f}", f"{slope.sum().item():.4f}")
