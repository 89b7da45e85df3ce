"""List the buffers whose version moved in a step, for an incremental checkpoint. After pytorch/pytorch#128198."""

import torch
from torch import nn

torch.manual_seed(0)

model = nn.Sequential(nn.Linear(6, 4), nn.BatchNorm1d(4), nn.ReLU())
forward = torch.compile(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


def versions():
    return {name: buffer._version for name, buffer in model.named_buffers()}


for step in range(2):
    before = versions()
    loss = forward(torch.randn(10, 6)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    moved = [name for name, version in versions().items() if version != before[name]]
    print(step, f"{loss:.3f}", moved)
