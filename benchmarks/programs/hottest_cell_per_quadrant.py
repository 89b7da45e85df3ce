"""Finds the hottest cell in each quadrant of a transposed map. After pytorch/pytorch#197434."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def hottest(heat):
    return F.adaptive_max_pool2d(heat, 2, return_indices=True)


peaks, cells = hottest(torch.randn(1, 2, 12, 12).mT)
print(cells.flatten().tolist())
print([round(v, 3) for v in peaks.flatten().tolist()])
