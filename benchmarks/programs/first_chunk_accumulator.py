"""Accumulates a chunked product, ignoring the placeholder on the first chunk. After pytorch/pytorch#196596."""

import torch

torch.manual_seed(0)


@torch.compile
def accumulate(total, features, weights, first):
    return torch.addmm(total, features, weights, beta=0 if first else 1)


total = torch.full((1, 4), float("nan"))  # nothing computed yet
for chunk in range(3):
    total = accumulate(total, torch.randn(1, 4), torch.randn(4, 4), chunk == 0)
    print(chunk, [round(v, 3) for v in total[0].tolist()])
