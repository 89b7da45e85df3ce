"""A model with one erf, for a backend that gets that operator wrong."""

import torch
from torch import nn


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(32, 64), nn.Linear(64, 8)

    def forward(self, x):
        hidden = self.first(x).tanh()
        return self.last(hidden * torch.erf(hidden + 1))


def build():
    return Gated(), (torch.randn(16, 32),)
