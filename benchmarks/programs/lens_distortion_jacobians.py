"""Takes per-point forward Jacobians of a radial lens distortion. After pytorch/pytorch#160508."""

import torch

torch.manual_seed(0)


def distort(point, coefficients):
    radius = point.square().sum()
    return point * (1 + coefficients[0] * radius + coefficients[1] * radius * radius)


@torch.compile
def jacobians(points, coefficients):
    return torch.vmap(torch.func.jacfwd(distort), in_dims=(0, None))(points, coefficients)


coefficients = torch.tensor([0.04, -0.01])
for _ in range(3):
    print(jacobians(torch.randn(3, 2), coefficients).flatten())
