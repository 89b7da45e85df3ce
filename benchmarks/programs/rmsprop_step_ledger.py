"""Fits a line with a compiled RMSprop step and logs the optimizer's own step count. After pytorch/pytorch#115679."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
model = nn.Linear(4, 1)
optimizer = torch.optim.RMSprop(model.parameters(), lr=0.02, momentum=0.5)
update = torch.compile(optimizer.step)
inputs = torch.randn(32, 4)
targets = inputs.sum(1, keepdim=True)
for _ in range(5):
    optimizer.zero_grad()
    loss = F.mse_loss(model(inputs), targets)
    loss.backward()
    update()
    print(int(optimizer.state[model.weight]["step"]), f"{loss.item():.4f}")
