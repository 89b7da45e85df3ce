"""Cools a rod towards an ambient temperature that changes by the hour. After pytorch/pytorch#166253."""

import torch

torch.manual_seed(0)


@torch.compile
def relax(rod, ambient):
    surroundings = torch.full((6,), ambient, dtype=torch.float64)
    return rod + 0.5 * (surroundings - rod)


rod = 80 + torch.rand(6, dtype=torch.float64)
for hour, degrees in enumerate([12.0, 18.0, 27.0, 21.0]):
    rod = relax(rod, torch.tensor(degrees, dtype=torch.float64))
    print(hour, round(rod.mean().item(), 3))
