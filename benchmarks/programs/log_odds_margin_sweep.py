"""Sweep the clipping margin used when click rates are turned into log odds. After pytorch/pytorch#177839."""

import torch

torch.manual_seed(0)


@torch.compile(dynamic=False)
def log_odds(rates, margin):
    return torch.special.logit(rates, eps=margin).mean(dim=1)


table = torch.rand(3, 24)
for margin in (0.05, 0.3, 0.6):
    print(margin, log_odds(table[:, :20], margin))
