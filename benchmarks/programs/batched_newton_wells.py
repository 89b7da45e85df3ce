"""Move many points towards the bottom of a well with per-point Newton steps. After pytorch/pytorch#183015."""

import torch
from torch.func import grad, hessian, vmap

torch.manual_seed(0)


def well(point):
    return (point**4).sum() + (point * point).sum() + 0.5 * point.sum() ** 2


slopes = vmap(grad(well))
curvatures = torch.compile(vmap(hessian(well)))
points = torch.randn(5, 3)
for step in range(3):
    points = points - torch.linalg.solve(curvatures(points), slopes(points))
    print(step, points.norm(dim=1))
