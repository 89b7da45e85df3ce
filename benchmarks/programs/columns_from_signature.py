"""Keep only the batch columns that the model's forward names. After pytorch/pytorch#186294."""

import inspect

import torch
from torch import nn

torch.manual_seed(0)


class Regressor(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(4, 1)

    def forward(self, features, targets, weights=None):
        errors = (self.head(features).squeeze(1) - targets).square()
        return errors.mean() if weights is None else (errors * weights).mean()


model = torch.compile(Regressor())
accepted = inspect.signature(model.__class__.forward).parameters
for _ in range(2):
    extras = {"weights": torch.rand(8), "row_ids": torch.arange(8)}
    extras = {name: column for name, column in extras.items() if name in accepted}
    print(f"{model(torch.randn(8, 4), torch.randn(8), **extras):.3f}")
