"""Gives each atom its share of the squared charge of its molecule. After pytorch/pytorch#171493."""

import torch

torch.manual_seed(0)


@torch.compile
def shares(charge, molecule):
    strength = charge.square() + 0.01
    totals = strength.new_zeros(int(molecule.max()) + 1, 1).index_add_(0, molecule, strength)
    return strength / (totals[molecule] + 1e-5)


for molecules in (1, 1, 3):
    result = shares(torch.randn(300, 1), torch.arange(300) % molecules)
    print(molecules, f"{result.sum().item():.4f}", result[:4, 0])
