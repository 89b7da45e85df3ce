"""Zoom a tiny strip by a factor that leaves its size as it is. After pytorch/pytorch#175154."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def zoom(strip):
    return F.interpolate(strip, scale_factor=1.2, mode="nearest")


for _ in range(3):
    out = zoom(torch.rand(1, 1, 2, 4, dtype=torch.float64))
    print([round(v, 2) for v in out.flatten().tolist()])
