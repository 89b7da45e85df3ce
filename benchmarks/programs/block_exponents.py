"""Expand half-precision mantissas with their block exponents. After pytorch/pytorch#197091."""

import torch

torch.manual_seed(0)


@torch.compile
def expand(mantissas, exponents):
    return torch.ldexp(mantissas, exponents)


for top in (4, 10, 20):
    mantissas = (torch.rand(3, 8) + 0.5).half()
    values = expand(mantissas, torch.tensor([[0.0], [2.0], [float(top)]]))
    print(f"{values.float().max().log2():.2f}")
