"""Swap in a head without registering it as a submodule. After pytorch/pytorch#197859."""

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Module()
model.head = nn.Linear(3, 2)


@torch.compile(backend="eager")
def predict(x):
    return model.head(x).sum()


x = torch.ones(2, 3)
print(round(predict(x).item(), 3))
vars(model)["head"] = nn.Linear(3, 2)
print(round(predict(x).item(), 3))
