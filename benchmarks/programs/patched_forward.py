"""Bypass a block by replacing its forward after the first calls. After pytorch/pytorch#117265."""

import torch
from torch import nn

torch.manual_seed(0)
block = nn.Linear(3, 3)


@torch.compile(backend="eager")
def encode(x):
    return block(x).tanh()


x = torch.ones(2, 3)
for step in range(4):
    if step == 2:
        block.forward = lambda x: x
    print(round(encode(x).sum().item(), 3))
