"""Runs a compiled refiner after a base model when one has been configured. After pytorch/pytorch#196292."""

import torch
from torch import nn

torch.manual_seed(0)


class Refiner(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(4, 4)

    def forward(self, x):
        return x + self.mix(x).tanh()


def predict(base, x, refiner=None):
    y = base(x)
    if refiner:
        y = refiner(y)
    return y


base, x = nn.Linear(3, 4), torch.randn(3)
with torch.no_grad():
    print([round(v, 3) for v in predict(base, x).tolist()])
    print([round(v, 3) for v in predict(base, x, torch.compile(Refiner())).tolist()])
