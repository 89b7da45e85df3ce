"""Centres a layer's input with a hook put ahead of a scaling hook. After pytorch/pytorch#160083."""

import torch
from torch import nn

torch.manual_seed(0)


def rescale(module, args):
    return (args[0] / 4,)


def centre(module, args):
    return args[0] - 2.0


model = nn.Sequential(nn.Linear(6, 12), nn.GELU(), nn.Linear(12, 2))
model[0].register_forward_pre_hook(rescale)
model[0].register_forward_pre_hook(centre, prepend=True)
model.compile()
with torch.no_grad():
    for _ in range(3):
        print(model(torch.rand(5, 6) * 4).mean(0))
