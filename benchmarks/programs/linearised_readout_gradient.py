"""Pulls several cotangents back through a linearised readout. After pytorch/pytorch#172386."""

import torch
from torch import nn

torch.manual_seed(0)
readout = nn.Linear(3, 2)
batch = torch.randn(5, 3)
weights = dict(readout.named_parameters())
prediction, pull = torch.func.vjp(lambda w: torch.func.functional_call(readout, w, batch), weights)
pull = torch.compile(pull)
for column in range(2):
    cotangent = torch.zeros_like(prediction)
    cotangent[:, column] = 1.0
    (grads,) = pull(cotangent)
    print(column, {name: round(g.abs().sum().item(), 3) for name, g in grads.items()})
