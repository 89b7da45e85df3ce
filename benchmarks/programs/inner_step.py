"""Differentiate through a gradient that the compiled function computes. After pytorch/pytorch#181581."""

import torch

torch.manual_seed(0)
weight = torch.randn(3, 3, requires_grad=True)


@torch.compile(backend="aot_eager")
def sensitivity(x):
    return torch.autograd.grad((x @ weight).sum(), x, create_graph=True)[0]


for _ in range(3):
    weight.grad = None
    (sensitivity(torch.randn(2, 3, requires_grad=True)).square().sum() + weight.sum()).backward()
    print(f"{weight.grad.sum():.3f}")
