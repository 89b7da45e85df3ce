"""Reads from a small memory with attention over five-dimensional grouped tensors. After pytorch/pytorch#195589."""

import torch
from torch import nn

torch.manual_seed(0)


class Readout(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.width = width
        self.out = nn.Linear(width, 4)

    def forward(self, probe, keys, values):
        probe, keys, values = (t.view(1, 1, *t.shape) for t in (probe, keys, values))
        scores = probe @ keys.transpose(-2, -1) / self.width**0.5
        mixed = scores.softmax(-1) @ values
        return self.out(mixed.view(-1, 1, self.width))


model = torch.compile(Readout(8).eval())
with torch.no_grad():
    for _ in range(3):
        print(model(torch.randn(2, 1, 8), torch.randn(2, 2, 8), torch.randn(2, 2, 8)).flatten())
