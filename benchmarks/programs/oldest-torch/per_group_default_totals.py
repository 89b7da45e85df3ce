"""Adds trial losses to a copy of a table of totals that start at zero. After pytorch/pytorch#184758."""

from collections import defaultdict

import torch

torch.manual_seed(0)


@torch.compile
def with_trial(totals, losses):
    trial = totals.copy()
    trial["new"] += losses.sum()
    trial["old"] += losses.mean()
    return trial


totals = defaultdict(float, old=torch.tensor(1.0))
trial = with_trial(totals, torch.rand(4))
print(type(trial).__name__, {k: round(float(v), 3) for k, v in trial.items()})
print({k: round(float(v), 3) for k, v in totals.items()})
