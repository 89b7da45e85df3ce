"""Resets per-channel thresholds through the view that spreads them over a batch. After pytorch/pytorch#197448."""

import torch

torch.manual_seed(0)


@torch.compile
def restart(thresholds, batch):
    per_sample = thresholds.expand(batch.shape[0], -1)
    per_sample.fill_(0.5)
    return (batch > thresholds).sum(0)


thresholds = torch.randn(4)
print(restart(thresholds, torch.rand(3, 4)).tolist())
print([round(v, 3) for v in thresholds.tolist()])
