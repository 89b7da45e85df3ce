"""Normalise Boltzmann weights over energy grids at several temperatures. After pytorch/pytorch#159154."""

import torch

torch.manual_seed(0)


@torch.compile
def occupancy(energy, beta):
    weight = torch.exp(-torch.einsum("t...,t->t...", energy, beta))
    partition = torch.einsum("t...->t", weight)
    return torch.einsum("t,t...->t...", partition.reciprocal(), weight)


beta = torch.linspace(0.5, 2.0, 4)
for _ in range(3):
    print(1000 * occupancy(torch.rand(4, 1, 48, 48), beta).amax((1, 2, 3)))
