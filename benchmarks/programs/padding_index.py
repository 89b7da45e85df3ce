"""Add rows at indices, and reject a batch in which padding is marked with -1. After pytorch/pytorch#185885."""

import torch

torch.manual_seed(0)


@torch.compile
def totals(index, rows):
    return torch.zeros(4, 3).index_add(0, index, rows)


for index in ([0, 1], [2, 3], [1, -1]):
    try:
        print(totals(torch.tensor(index), torch.ones(2, 3)).sum(1).tolist())
    except (IndexError, RuntimeError):
        print("rejected")
