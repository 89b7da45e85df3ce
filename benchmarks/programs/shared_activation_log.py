"""Collect activations in a list that belongs to the class. After pytorch/pytorch#169253."""

import torch
from torch import nn

torch.manual_seed(0)


class Probe(nn.Module):
    seen = []

    def forward(self, x):
        Probe.seen.append(x.relu())


probe = Probe()
probe.forward = torch.compile(probe.forward, backend="eager")
for _ in range(3):
    probe(torch.randn(4))
print(len(Probe.seen))
