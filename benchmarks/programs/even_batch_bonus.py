"""Weigh a score by whether the batch has an even size. After pytorch/pytorch#197810."""

import torch

torch.manual_seed(0)


@torch.compile(dynamic=True)
def score(batch):
    paired = float(len(batch) % 2 == 0)
    return batch.sum(1) + paired


for rows in (4, 5):
    print(score(torch.ones(rows, 2)).tolist())
