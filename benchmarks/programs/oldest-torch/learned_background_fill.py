"""Builds a canvas from a learned background level, with a fallback for refused fills. After pytorch/pytorch#183900."""

import torch
from torch import nn

torch.manual_seed(0)


class Canvas(nn.Module):
    def __init__(self):
        super().__init__()
        self.level = nn.Parameter(torch.tensor(0.4))

    def forward(self, strokes):
        return torch.full(strokes.shape, fill_value=self.level, dtype=strokes.dtype) + strokes


canvas = Canvas()
strokes = torch.rand(4, 5)
try:
    picture = torch.compile(canvas)(strokes)
except TypeError:
    print("fill refused, using a plain background")
    picture = strokes
print(round(picture.mean().item(), 3))
