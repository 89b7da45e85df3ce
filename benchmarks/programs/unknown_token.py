"""Reject a negative token. After pytorch/pytorch#183608."""

import torch
from torch import nn

torch.manual_seed(0)
embed = torch.compile(nn.Embedding(6, 2))
for tokens in ([1, 2], [3, -2]):
    try:
        print(f"{embed(torch.tensor(tokens)).sum():.3f}")
    except (IndexError, RuntimeError):
        print("rejected")
