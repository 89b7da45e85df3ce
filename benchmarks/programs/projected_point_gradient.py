"""Take functional gradients of a cost that first boxes its point in. After pytorch/pytorch#149911."""

import torch

torch.manual_seed(0)


def cost(point):
    point.data = point.detach().clamp(-0.5, 0.5)
    return (point**3).sum()


slope = torch.compile(torch.func.grad(cost))
for _ in range(2):
    try:
        print(slope(torch.randn(4)))
    except RuntimeError:
        print("this cost cannot be differentiated")
