"""Averages batches of varying length, leaving very short batches undivided. After pytorch/pytorch#197718."""

import torch

torch.manual_seed(0)


@torch.compile(dynamic=True)
def pooled(batch):
    rows = batch.shape[0]
    return batch.sum(0) / torch.sym_ite(rows > 3, rows, 1)


for rows in (6, 3, 9):
    print(rows, pooled(torch.randn(rows, 4)))
