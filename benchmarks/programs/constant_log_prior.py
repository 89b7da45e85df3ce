"""Normalise the log of an empty count table, and replace what is undefined. After pytorch/pytorch#190417."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def with_prior(logits):
    counts = torch.zeros(logits.shape[0], 1)
    prior = F.layer_norm(counts.log2(), (1,))
    return logits + prior.nan_to_num()


for _ in range(3):
    print(f"{with_prior(torch.randn(4, 5)).sum():.3f}")
