"""Chains blocks and concatenates every intermediate feature. After pytorch/pytorch#133063."""

import torch
from torch import nn

torch.manual_seed(0)


class Cascade(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(nn.Linear(4, 4) for _ in range(3))

    def forward(self, x):
        parts = list(x.chunk(2, dim=1))
        parts.extend(block(parts[-1]) for block in self.blocks)
        return torch.cat(parts, dim=1)


with torch.no_grad():
    features = torch.compile(Cascade())(torch.randn(2, 8))
print([round(part.sum().item(), 3) for part in features.split(4, dim=1)])
