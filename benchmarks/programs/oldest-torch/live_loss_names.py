"""Adds a penalty to a table of losses and averages over a view of its names. After pytorch/pytorch#185908."""

import torch

torch.manual_seed(0)
losses = {"fit": torch.tensor(4.0)}
names = losses.keys()


@torch.compile
def add_penalty(weights):
    losses["penalty"] = weights.square().sum()
    return sum(losses[name] for name in names) / len(names)


for _ in range(2):
    print(add_penalty(torch.randint(1, 5, (3,)).float()).item(), list(names))
