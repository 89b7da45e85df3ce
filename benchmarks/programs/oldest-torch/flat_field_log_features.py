"""Takes log features of a blank calibration frame after two normalisations. After pytorch/pytorch#183120."""

import torch
from torch import nn

torch.manual_seed(0)
stack = nn.Sequential(nn.BatchNorm2d(6), nn.ELU(), nn.GroupNorm(6, 6)).eval()


@torch.compile
def log_features(frames):
    return stack(frames).clamp(min=1e-3).log()


with torch.no_grad():
    for name, frames in (("blank", torch.ones(2, 6, 9, 9)), ("scene", torch.randn(2, 6, 9, 9))):
        print(name, round(log_features(frames).mean().item(), 1))
