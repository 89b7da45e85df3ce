"""Finds each income's tax band from a table of band edges that starts at zero. After pytorch/pytorch#160964."""

import torch

torch.manual_seed(2)
edges = torch.tensor([0.0, 12.0, 30.0, 55.0, 90.0])
rates = torch.tensor([0.0, 0.1, 0.2, 0.35, 0.45, 0.5])


@torch.compile
def band_and_tax(income):
    band = torch.bucketize(income, edges[1:])
    return band, income * rates[band]


band, tax = band_and_tax(torch.rand(10) * 120)
print(band.tolist())
print(round(tax.sum().item(), 2))
