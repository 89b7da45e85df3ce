"""Converts Lorentz factors to rapidities. After pytorch/pytorch#183768."""

import torch


@torch.compile
def rapidity(energy, rest_mass):
    return torch.acosh(energy / rest_mass)


energy = torch.tensor([3.0, 1e6, 1e12, 4e19, 2e21])
print([round(v, 2) for v in rapidity(energy, torch.tensor(0.05)).tolist()])
