"""Run distance-biased flex attention with queries and keys from one projection. After pytorch/pytorch#157612."""

import torch
from torch import nn
from torch.nn.attention.flex_attention import flex_attention

torch.manual_seed(0)


def prefer_nearby(score, batch, head, row, column):
    return score - 0.1 * (row - column).abs()


class Mixer(nn.Module):
    def __init__(self):
        super().__init__()
        self.joint = nn.Linear(32, 64)
        self.content = nn.Linear(32, 32)

    def forward(self, tokens):
        parts = [*self.joint(tokens).chunk(2, dim=-1), self.content(tokens)]
        queries, keys, values = (part.unflatten(-1, (2, 16)).transpose(1, 2) for part in parts)
        return flex_attention(queries, keys, values, score_mod=prefer_nearby)


mixer = torch.compile(Mixer())
with torch.no_grad():
    for _ in range(2):
        print(mixer(torch.randn(2, 24, 32)).abs().mean((2, 3)))
