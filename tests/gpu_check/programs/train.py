"""A short training loop to watch: python train.py DEVICE default|reduce-overhead|dropout|wrong-gradient"""

import sys

import torch
from torch import nn


def wrong_gradient(graph, inputs):
    """A backend whose outputs are right, and whose gradients are 10% too large."""
    return lambda *args: [each + 0.1 * (each - each.detach()) for each in graph(*args)]


device, kind = sys.argv[1:]
settings = {"reduce-overhead": {"mode": "reduce-overhead"}, "wrong-gradient": {"backend": wrong_gradient}}
torch.manual_seed(0)
dropout = nn.Dropout(0.1 if kind == "dropout" else 0)
model = nn.Sequential(nn.Linear(64, 128), nn.GELU(), dropout, nn.LayerNorm(128), nn.Linear(128, 8)).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
compiled = torch.compile(model, **settings.get(kind, {}))
for _ in range(6):
    loss = compiled(torch.randn(32, 64, device=device)).square().mean()
    optimizer.zero_grad()  # so late that the last step's gradients, which a CUDA graph overwrites, are still set
    loss.backward()
    optimizer.step()
print(loss.item())
