"""Runs attention whose weights are stored in half precision and reports a type clash. After pytorch/pytorch#172183."""

import torch
from torch import nn

torch.manual_seed(0)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(16, 48)

    def forward(self, tokens):
        parts = self.project(tokens).chunk(3, -1)
        q, k, v = (part.reshape(2, 6, 2, 8).permute(0, 2, 1, 3) for part in parts)
        scores = (q / 8**0.5) @ k.transpose(-2, -1)
        return scores.float().softmax(-1).half() @ v


model = torch.compile(Attention().eval())
with torch.no_grad():
    for _ in range(2):
        try:
            print(model(torch.randn(2, 6, 16)).mean((1, 2, 3)))
        except RuntimeError:
            print("rejected")
