"""Rescale a table's rows in place, then add its mirror image. After pytorch/pytorch#198270."""

import torch

torch.manual_seed(0)


@torch.compile
def refresh(table):
    table.index_put_((torch.arange(len(table)),), table * 0.5)
    table.add_(table.flip(0))


table = torch.rand(6, 8)
for _ in range(4):
    refresh(table)
    print(f"{table[-1].sum():.3f}")
