"""Shifts the input of every module with one global hook. After pytorch/pytorch#149502."""

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2))
handle = nn.modules.module.register_module_forward_pre_hook(lambda module, args: (args[0] - 0.5,))
model = torch.compile(model)
with torch.no_grad():
    out = model(torch.randn(2, 3))
handle.remove()
print([round(v, 3) for v in out.flatten().tolist()])
