"""Steer a hidden layer with a hook that is added after warming up. After pytorch/pytorch#117758."""

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 2))
fast = torch.compile(model, backend="eager")
x = torch.randn(3, 4)
for step in range(4):
    if step == 2:
        model[1].register_forward_hook(lambda layer, args, out: out + 1)
    print(round(fast(x).sum().item(), 3))
