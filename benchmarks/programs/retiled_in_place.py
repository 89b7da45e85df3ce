"""Reinterpret a flat scratch tensor as tiles, and scale by its row count. After pytorch/pytorch#185888."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager", dynamic=True)
def tile_mean(x):
    scratch = x * 2
    tiles = scratch.as_strided_((3, 2), (2, 1))
    return tiles.sum() / scratch.size(0)


for _ in range(3):
    print(f"{tile_mean(torch.rand(6)):.3f}")
