"""Invert a byte flag that marks the occupied rows of a grid. After pytorch/pytorch#198081."""

import torch

torch.manual_seed(0)


@torch.compile
def empty_row_shade(grid):
    return grid.any(dim=1) + 255


for _ in range(3):
    grid = (torch.rand(5, 3) > 0.7).to(torch.uint8)
    print(empty_row_shade(grid).tolist())
