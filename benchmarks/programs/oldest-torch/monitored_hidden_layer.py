"""Trains a layer while returning its flattened activations for monitoring. After pytorch/pytorch#173926."""

import torch
from torch import nn

torch.manual_seed(0)
layer = nn.Linear(5, 3)


@torch.compile
def step(x):
    hidden = layer(x)
    with torch.no_grad():
        monitor = hidden.view(-1)
    return hidden.square().mean(), monitor


loss, monitor = step(torch.randn(4, 5))
loss.backward()
print(round(loss.item(), 3), tuple(monitor.shape))
print([round(value, 3) for value in layer.bias.grad.tolist()])
