"""Apply a gain so small that the product is subnormal. After pytorch/pytorch#126848."""

import torch

torch.manual_seed(0)


@torch.compile
def attenuate(x):
    return x * 2.0**-126


for _ in range(2):
    print((attenuate(torch.rand(3)).double() * 2.0**126).round(decimals=3))
