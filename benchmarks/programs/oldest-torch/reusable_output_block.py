"""Sizes a reusable output block through out= and fills it with scaled rows. After pytorch/pytorch#178482."""

import torch

torch.manual_seed(0)


@torch.compile(dynamic=True)
def reserve(shape, block):
    return torch.empty(shape, out=block)


block = reserve([3, 4], torch.empty(0))
print("shape", tuple(block.shape))
block.fill_(0.25)
print("cells", block.numel(), "total", block.sum().item())
