"""Trains item embeddings with sparse gradients for a few steps. After pytorch/pytorch#173053."""

import torch
from torch import nn

torch.manual_seed(0)
table = nn.Embedding(50, 8, sparse=True)
optimizer = torch.optim.SGD(table.parameters(), lr=0.5)


@torch.compile
def rating_loss(items, taste, ratings):
    return ((table(items) @ taste) - ratings).square().mean()


items, taste, ratings = torch.randint(0, 50, (16,)), torch.randn(8), torch.rand(16)
for step in range(3):
    optimizer.zero_grad()
    loss = rating_loss(items, taste, ratings)
    loss.backward()
    optimizer.step()
    print(step, round(loss.item(), 3))
