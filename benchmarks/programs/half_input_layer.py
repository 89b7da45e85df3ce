"""Reject a half-precision input to a full-precision layer. After pytorch/pytorch#141865."""

import torch
from torch import nn

torch.manual_seed(0)
layer = torch.compile(nn.Linear(1, 1).eval())
for dtype in (torch.float32, torch.float16):
    try:
        print(layer(torch.ones(1, 1, dtype=dtype)).dtype)
    except RuntimeError:
        print("rejected")
