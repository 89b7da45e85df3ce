"""Run a compiled Adam step through training in which one round has no data. After pytorch/pytorch#115607."""

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Linear(4, 2)
optimizer = torch.optim.Adam(model.parameters(), lr=0.05)


@torch.compile
def update():
    optimizer.step()


features, wanted = torch.randn(12, 4), torch.randn(12, 2)
for turn, has_data in enumerate([True, True, False, True, True]):
    optimizer.zero_grad()
    if has_data:
        nn.functional.mse_loss(model(features), wanted).backward()
    update()
    print(turn, int(optimizer.state[model.weight]["step"]), f"{model.weight.abs().sum().item():.5f}")
