"""Train one of two tasks, with an optimizer that decays weights. After pytorch/pytorch#131794."""

import torch
from torch import nn

torch.manual_seed(0)
heads = nn.ModuleList([nn.Linear(3, 1), nn.Linear(3, 1)])
optimizer = torch.optim.AdamW(heads.parameters(), lr=0.1, weight_decay=0.5)


@torch.compile(backend="aot_eager")
def losses(x):
    return [head(x).square().mean() for head in heads]


for _step in range(3):
    optimizer.zero_grad()
    losses(torch.ones(2, 3))[0].backward()
    optimizer.step()
print([round(head.weight.norm().item(), 3) for head in heads])
