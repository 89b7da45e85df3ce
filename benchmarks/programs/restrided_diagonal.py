"""Reach the first row of a grid by restriding its diagonal, and raise it. After pytorch/pytorch#104505."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def raise_first_row(grid):
    grid.diagonal().as_strided((3,), (1,), 0).add_(2)
    return grid.sum(dim=1)


grid = torch.rand(3, 3)
for _ in range(2):
    print([round(v, 3) for v in raise_first_row(grid).tolist()], f"{grid.sum():.3f}")
