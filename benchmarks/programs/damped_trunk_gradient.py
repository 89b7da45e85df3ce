"""Damps the gradient of a trunk activation used both inside and outside a checkpoint. After pytorch/pytorch#181763."""

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)
trunk, head = nn.Linear(5, 6), nn.Linear(6, 6)
optimizer = torch.optim.SGD([*trunk.parameters(), *head.parameters()], lr=0.1)


def branch(hidden):
    hidden.register_hook(lambda grad: grad * 0.25)
    return head(hidden).tanh()


@torch.compile
def objective(batch):
    hidden = trunk(batch)
    return (checkpoint(branch, hidden, use_reentrant=False) + hidden).square().mean()


for step in range(3):
    optimizer.zero_grad()
    loss = objective(torch.randn(8, 5))
    loss.backward()
    optimizer.step()
    print(step, f"{loss.item():.4f}", trunk.bias.grad)
