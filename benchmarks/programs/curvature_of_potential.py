"""Take the second derivative of a compiled potential. After pytorch/pytorch#91469."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def potential(position):
    return (position.cos() + position.square()).sum()


position = torch.tensor([0.3, 1.2], requires_grad=True)
print(round(potential(position).item(), 3))
(slope,) = torch.autograd.grad(potential(position), position, create_graph=True)
(curvature,) = torch.autograd.grad(slope.sum(), position)
print([round(v, 3) for v in curvature.tolist()])
