"""Runs a hand-written single-head attention block with a residual. After pytorch/pytorch#179578."""

import torch
from torch import nn

torch.manual_seed(0)


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.project = nn.Linear(width, 3 * width)
        self.drop = nn.Dropout(0.0)
        self.root = width**0.5

    def forward(self, x):
        q, k, v = self.project(x).unsqueeze(1).chunk(3, dim=-1)
        weights = self.drop((q @ k.transpose(-2, -1)).div(self.root).softmax(-1))
        return x + (weights @ v).squeeze(1)


with torch.no_grad():
    out = torch.compile(Block(16).eval())(torch.randn(2, 6, 16))
print([round(value, 3) for value in out[:, 0, :3].flatten().tolist()])
