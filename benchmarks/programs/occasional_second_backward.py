"""Keep the graph on some steps, to go backward a second time. After pytorch/pytorch#130580."""

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2))
fast = torch.compile(model)
x = torch.randn(3, 4)
for step in range(3):
    model.zero_grad()
    out = fast(x)
    if step == 2:
        out[:, 1].sum().backward(retain_graph=True)
    out[:, 0].sum().backward()
    print(round(model[0].weight.grad.norm().item(), 3))
