"""Take the Hessian of a penalty built on a matrix trace. After pytorch/pytorch#190855."""

import torch

torch.manual_seed(0)


def penalty(m):
    return torch.trace(m) * m.sum() + torch.trace(m @ m)


curvature = torch.compile(torch.func.hessian(penalty))
for _ in range(2):
    print(curvature(torch.rand(2, 2)).reshape(4, 4).round(decimals=3))
