"""Merges per-run overrides into a table of penalty weights and totals the penalties. After pytorch/pytorch#185429."""

from collections import defaultdict

import torch

torch.manual_seed(0)
weights = defaultdict(float, smooth=0.5)


@torch.compile
def penalty(x, weights, overrides):
    weights |= overrides
    return weights["smooth"] * x.diff().abs().sum() + weights["sparse"] * x.abs().sum()


x = torch.randn(8)
print(round(penalty(x, weights, {"sparse": 2.0}).item(), 3))
print(sorted(weights.items()))
