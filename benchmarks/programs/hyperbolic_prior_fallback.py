"""Weights scores by a hyperbolic prior, uniform where that is undefined. After pytorch/pytorch#188225."""

import torch

torch.manual_seed(0)


@torch.compile
def weighted(scores):
    side = torch.ones(2, 2)
    similarity = side.atan2(side)
    prior = torch.acosh(similarity.log2()).softmax(-1)
    return scores * torch.nan_to_num(prior, nan=0.25)


for _ in range(3):
    print(weighted(torch.randn(2, 2)).sum(1))
