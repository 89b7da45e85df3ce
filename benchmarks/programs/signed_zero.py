"""Give every value the sign of a negative zero. After pytorch/pytorch#174172."""

import torch

torch.manual_seed(0)


@torch.compile
def orient(x, sign):
    return torch.copysign(x, sign)


x = torch.randn(6)
for sign in (0.0, -0.0, 0.0, -0.0):
    print(f"{orient(x, sign).sum():.3f}")
