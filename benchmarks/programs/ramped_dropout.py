"""Mask activations at random, inside a checkpointed block that is trained. After pytorch/pytorch#172207."""

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)
first, second = nn.Linear(8, 16), nn.Linear(16, 1)


@torch.compile
def predict(x):
    hidden = checkpoint(lambda y: nn.functional.dropout(first(y).relu(), 0.3), x, use_reentrant=False)
    return second(hidden * (torch.rand(16) > 0.2))


for _ in range(4):
    predict(torch.randn(4, 8)).square().mean().backward()
    print(tuple(first.weight.grad.shape))
