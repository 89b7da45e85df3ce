"""Jitter batches of changing shapes with a private Python generator. After pytorch/pytorch#196437."""

import random

import torch

torch.manual_seed(0)
source = random.Random(11)


@torch.compile(backend="eager", dynamic=True)
def jitter(x):
    return x + source.randint(1, 500)


for shape in [(1,), (1, 4), (3, 3), (3, 2), (3, 5)]:
    print(jitter(torch.zeros(shape)).max().item())
