"""Shrinks weights by the product of two scheduled numbers. After pytorch/pytorch#171320."""

import torch

torch.manual_seed(0)


@torch.compile(fullgraph=True)
def shrink(weights, rate, decay):
    weights.sub_(weights * (rate * decay))


weights = torch.randn(6)
for step in range(12):
    shrink(weights, 0.5 / (step + 1), 0.1)
print([round(value, 3) for value in weights.tolist()])
