"""Get the slope of a beam from a compiled function, then its curvature. After pytorch/pytorch#183603."""

import torch

torch.manual_seed(0)


@torch.compile
def slope(position, load):
    deflection = load * position**2 * (3 - position)
    return torch.autograd.grad(deflection.sum(), position, create_graph=True)[0]


for _ in range(3):
    position = torch.linspace(0, 1, 5, requires_grad=True)
    tilt = slope(position, torch.rand(()))
    print(tilt.detach(), torch.autograd.grad(tilt.sum(), position)[0])
