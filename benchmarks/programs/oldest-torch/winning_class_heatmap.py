"""Paints the winning class number into a small map and smooths it. After pytorch/pytorch#181366."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
smooth = nn.Conv2d(3, 2, 3)


@torch.compile
def heatmap(votes):
    winner = votes.argmax(0).float().reshape(1, 1, 1, 1)
    planes = F.pad(winner, (0, 0, 0, 0, 0, 2))
    return smooth(F.interpolate(planes, size=(6, 6), mode="bilinear"))


for votes in (torch.tensor([4]), torch.tensor([1, 7, 2])):
    print([round(v, 3) for v in heatmap(votes).mean((0, 2, 3)).tolist()])
