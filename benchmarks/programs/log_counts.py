"""Add up the logarithms of empty counts as integers. After pytorch/pytorch#190421."""

import torch

torch.manual_seed(0)


@torch.compile
def total(x):
    return torch.zeros(3).log().sum(dtype=torch.int32) * 0 + x


for _ in range(2):
    counts = torch.ones(2)
    print(total(counts).add_(1).tolist(), counts.tolist())
