"""Counts the runs of equal height in an enlarged terraced terrain. After pytorch/pytorch#148859."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def runs(terrain):
    enlarged = F.interpolate(terrain.floor(), scale_factor=2, mode="bilinear", align_corners=True)
    return torch.unique_consecutive(enlarged)


for _ in range(3):
    heights = runs(torch.rand(1, 2, 12, 12) * 2 + 2)
    print(heights.numel(), f"{heights.mean().item():.4f}")
