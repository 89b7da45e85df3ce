"""Compute one value with and without a gradient, under no_grad. After pytorch/pytorch#114338."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def both(x):
    target = x * 2
    with torch.enable_grad():
        live = x * 2
    return live, target


x = torch.ones(3, requires_grad=True)
with torch.no_grad():
    live, target = both(x)
print(live.requires_grad, target.requires_grad, live is target)
