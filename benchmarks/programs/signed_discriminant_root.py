"""Gives each root step the sign of the square root of its discriminant. After pytorch/pytorch#189808."""

import torch

torch.manual_seed(0)


@torch.compile
def signed_step(step, discriminant):
    return torch.copysign(step, discriminant.sqrt())


for _ in range(3):
    print(signed_step(torch.rand(16) + 0.5, torch.randn(16)))
