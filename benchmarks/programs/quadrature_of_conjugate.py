"""Read the quadrature part of conjugated samples. After pytorch/pytorch#145093."""

import torch

torch.manual_seed(0)


@torch.compile
def quadrature(samples):
    return samples.imag * 0.5


for _ in range(2):
    print(quadrature(torch.randn(4, dtype=torch.complex64).conj()).round(decimals=3))
