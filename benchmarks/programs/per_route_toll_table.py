"""Build per-route toll tables from one shared base row. After pytorch/pytorch#183986."""

import torch

torch.manual_seed(0)


@torch.compile
def tolls(base, routes, surcharge, closed):
    table = (base * 1.2).expand(5, -1)
    return table.index_add(0, routes, surcharge), table.index_fill(0, closed, 0.0)


for _ in range(2):
    charged, opened = tolls(torch.rand(1, 6), torch.tensor([1, 3]), torch.rand(2, 6), torch.tensor([4]))
    print(charged.sum(1), opened.sum(1))
