"""Runs causal attention with its temperature kept in a buffer. After pytorch/pytorch#191203."""

import torch
from torch import nn

torch.manual_seed(0)


class Causal(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("temperature", torch.tensor(2.5))
        self.register_buffer("future", torch.full((6, 6), -1e4).triu(1))

    def forward(self, queries, keys, values):
        logits = queries @ keys.transpose(-2, -1) / self.temperature + self.future
        return logits.softmax(-1) @ values


layer = Causal()
model = torch.compile(layer)
for _ in range(3):
    print(model(*(torch.randn(2, 2, 6, 8) for _ in range(3))).sum((2, 3)).flatten())
    layer.temperature.mul_(0.8)
