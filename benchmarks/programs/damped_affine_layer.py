"""Damp both terms of an affine layer before its activation. After pytorch/pytorch#167313."""

import torch

torch.manual_seed(0)


@torch.compile
def layer(bias, x, weight):
    return torch.addmm(bias, x, weight, beta=0.1, alpha=0.3).tanh()


bias, weight = torch.randn(5), torch.randn(6, 5)
for _ in range(3):
    print(f"{layer(bias, torch.randn(4, 6), weight).sum():.3f}")
