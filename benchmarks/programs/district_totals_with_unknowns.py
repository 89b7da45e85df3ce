"""Totals sales by district and rejects a batch with an unknown district. After pytorch/pytorch#131321."""

import torch


@torch.compile
def totals(district, sales):
    return torch.zeros(3).scatter_reduce(0, district, sales, "sum")


sales = torch.tensor([4.0, 1.5, 2.0, 8.0])
for district in ([0, 1, 1, 2], [0, 1, -1, 2]):
    try:
        print(totals(torch.tensor(district), sales).tolist())
    except (IndexError, RuntimeError):
        print("unknown district in", district)
