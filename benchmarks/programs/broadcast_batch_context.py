"""Gives every row the batch total as context and trains through it. After pytorch/pytorch#184088."""

import torch

torch.manual_seed(0)


@torch.compile
def context(rows):
    return rows.sum(0, keepdim=True).expand_as(rows)


rows = torch.randn(3, 4, requires_grad=True)
loss = (context(rows) * torch.randn(3, 4)).sum()
loss.backward()
print(round(loss.item(), 3), [round(v, 3) for v in rows.grad[0].tolist()])
