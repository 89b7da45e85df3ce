"""Run a model with an in-place activation, without any backward pass. After pytorch/pytorch#104943."""

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 4), nn.Sigmoid(), nn.LeakyReLU(inplace=True)).eval()
fast = torch.compile(model, backend="aot_eager")
x = torch.randn(2, 4)
with torch.no_grad():
    print(round(fast(x).sum().item(), 3))
print(round(fast(x).sum().item(), 3))
