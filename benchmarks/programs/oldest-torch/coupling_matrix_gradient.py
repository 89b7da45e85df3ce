"""Replaces self-couplings by site energies and differentiates the total. After pytorch/pytorch#183602."""

import torch

torch.manual_seed(0)


@torch.compile
def total_energy(couplings, site_energy):
    return torch.diagonal_scatter(couplings, site_energy).sum()


couplings = torch.randint(-3, 4, (4, 4)).float().requires_grad_()
site_energy = torch.arange(4.0, requires_grad=True)
energy = total_energy(couplings, site_energy)
energy.backward()
print(energy.item())
print(couplings.grad.tolist(), site_energy.grad.tolist())
