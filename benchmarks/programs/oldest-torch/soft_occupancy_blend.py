"""Blends two boolean occupancy grids with a scalar tensor weight. After pytorch/pytorch#197105."""

import torch

torch.manual_seed(0)


@torch.compile
def blend(before, after, progress):
    return torch.lerp(before, after, progress)


before, after = torch.rand(2, 4) > 0.5, torch.rand(2, 4) > 0.5
for progress in (0.25, 0.75):
    print([round(v, 2) for v in blend(before, after, torch.tensor(progress)).flatten().tolist()])
