"""Weigh a loss by its gradient with respect to a returned latent. After pytorch/pytorch#132929."""

import torch
from torch import nn

torch.manual_seed(0)
encode, decode = nn.Linear(6, 3), nn.Linear(3, 6)


@torch.compile(backend="aot_eager")
def autoencode(x):
    latent = encode(x)
    return decode(latent), latent


for _ in range(3):
    output, latent = autoencode(torch.randn(4, 6))
    [slope] = torch.autograd.grad(output.square().sum(), latent)
    print(f"{slope.norm():.3f}")
