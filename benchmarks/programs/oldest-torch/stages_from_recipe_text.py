"""Applies activations named in a recipe string, always ending on a sum. After pytorch/pytorch#188306."""

import torch

torch.manual_seed(0)


@torch.compile
def run(x, recipe):
    stages = recipe.split(",")
    stages.append("sum")
    for stage in stages:
        x = getattr(torch, stage)(x)
    return x


x = torch.randint(-5, 6, (8,)).float()
print(run(x, "relu,square").item())
print(run(x, "abs").item())
