"""Derives centred count-model features from one channel of a wide record. After pytorch/pytorch#185702."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def features(record, exposure, prior):
    raw = record[..., 5]
    count = F.softplus(raw) + 1e-3
    rate = F.softplus(exposure) + 1e-3
    likelihood = torch.xlogy(count, rate) - torch.lgamma(count + prior) + torch.erf(raw * prior)
    centred = likelihood - likelihood.mean(-1, keepdim=True)
    return torch.stack([centred, count, rate], -1)


prior = torch.rand(8) + 0.5
for _ in range(3):
    print(features(torch.randn(4, 8, 12), torch.randn(4, 8), prior)[:, 2].flatten())
