"""Measure how far apart the two halves of each padded volume are. After pytorch/pytorch#151198."""

import torch
from torch import nn

torch.manual_seed(0)
border, distance = nn.ReflectionPad3d(1), nn.PairwiseDistance()


@torch.compile
def asymmetry(volumes):
    front, back = border(volumes).flatten(1).chunk(2, dim=1)
    return distance(front, back)


with torch.no_grad():
    for _ in range(2):
        print([round(value, 2) for value in asymmetry(torch.randn(3, 3, 4, 4, 4)).tolist()])
