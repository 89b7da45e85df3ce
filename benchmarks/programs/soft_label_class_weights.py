"""Train on weighted soft labels with batches of changing size. After pytorch/pytorch#182399."""

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Linear(7, 4)
importance = torch.tensor([0.5, 1.0, 2.0, 1.5])


@torch.compile(dynamic=True)
def losses(features, soft_labels):
    return nn.functional.cross_entropy(model(features), soft_labels, weight=importance, reduction="none")


optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for size in (9, 14, 6):
    optimizer.zero_grad()
    loss = losses(torch.randn(size, 7), torch.randn(size, 4).softmax(1)).mean()
    loss.backward()
    optimizer.step()
    print(size, f"{loss.item():.5f}")
