"""Measure what storing weights in float16 would lose. After pytorch/pytorch#185337."""

import torch

torch.manual_seed(0)


@torch.compile
def storage_loss(weights):
    restored = weights.half().float()
    return (weights - restored).abs().sum(dim=1)


for _ in range(3):
    print([round(v, 2) for v in storage_loss(torch.randn(3, 32) * 3000).tolist()])
