"""Turn a residual connection off with an environment variable, midway. After pytorch/pytorch#189027."""

import os

import torch
from torch import nn

torch.manual_seed(0)
layer = nn.Linear(4, 4)


@torch.compile(backend="eager")
def block(x):
    return layer(x) + x if os.getenv("USE_RESIDUAL", "1") == "1" else layer(x)


for step in range(12):
    os.environ["USE_RESIDUAL"] = "1" if step < 9 else "0"
    print(f"{block(torch.ones(4)).sum():.3f}")
