"""Applies per-rate gain tables that modules look up by a float attribute. After pytorch/pytorch#171593."""

import torch
from torch import nn

torch.manual_seed(0)
TABLES = {rate: torch.rand(5) for rate in (0.5, 1.0, 2.0, 4.0)}


class Gain(nn.Module):
    def __init__(self, rate):
        super().__init__()
        self.rate = rate

    def forward(self, bands):
        return bands * TABLES[self.rate] + self.rate


for rate in TABLES:
    print(rate, torch.compile(Gain(rate))(torch.randn(5)))
