"""Repeat the entries of a transposed grid, and play them backwards. After pytorch/pytorch#190765."""

import torch

torch.manual_seed(0)


@torch.compile(dynamic=True)
def rewind(grid):
    return grid.T.sin().flatten().repeat_interleave(2).flip(0)


for side in (2, 3, 4):
    print([round(value, 3) for value in rewind(torch.rand(side, side))[:4].tolist()])
