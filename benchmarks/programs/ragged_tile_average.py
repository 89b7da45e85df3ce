"""Averages a map over tiles that may hang over its edge. After pytorch/pytorch#100987."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def coarsen(rainfall):
    return F.avg_pool2d(rainfall, 3, stride=2, padding=1, ceil_mode=True)


tiles = coarsen(torch.rand(1, 2, 8, 8))
print(tuple(tiles.shape), [round(v, 3) for v in tiles[0, 0, -1].tolist()])
