"""Measure what storing a projection in bfloat16 loses. After pytorch/pytorch#181568."""

import torch

torch.manual_seed(0)


@torch.compile
def stored_minus(x, weight, reference):
    return (x @ weight).bfloat16() - reference


weight = torch.randn(8, 4) * 100
for _ in range(2):
    x = torch.randn(3, 8)
    print(round(stored_minus(x, weight, x @ weight).abs().max().item(), 2))
