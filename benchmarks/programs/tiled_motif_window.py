"""Tiles a motif and reads a window of the tiling starting from its even columns. After pytorch/pytorch#197431."""

import torch

torch.manual_seed(0)


@torch.compile
def window(motif):
    tiling = motif.repeat(4, 2)
    even = tiling[:, ::2]
    return even.as_strided((2, 4), tiling.stride()) * 0.5


for _ in range(3):
    print(window(torch.randn(1, 2)))
