"""Differentiate the magnitude of a transposed complex matrix. After pytorch/pytorch#184101."""

import torch

torch.manual_seed(0)


@torch.compile
def sparsity(coefficients):
    return coefficients.T.abs().sum()


for _ in range(3):
    coefficients = torch.randn(3, 5, dtype=torch.complex64, requires_grad=True)
    sparsity(coefficients).backward()
    print(f"{coefficients.grad.real.sum():.3f}")
