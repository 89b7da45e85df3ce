"""Compares a tuned layer with itself while its adapter is switched off. After pytorch/pytorch#124717."""

import torch
from torch import nn

torch.manual_seed(0)


class Tuned(nn.Module):
    def __init__(self):
        super().__init__()
        self.base, self.down, self.up = nn.Linear(4, 3), nn.Linear(4, 1), nn.Linear(1, 3)
        self.use_adapter = True

    def forward(self, x):
        return self.base(x) + self.up(self.down(x)) if self.use_adapter else self.base(x)


model = torch.compile(Tuned())
x = torch.randn(4)
with torch.no_grad():
    for setting in (True, False, True):
        model.use_adapter = setting
        print(setting, [round(v, 3) for v in model(x).tolist()])
