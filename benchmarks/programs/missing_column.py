"""Reject a batch that lacks its second column. After pytorch/pytorch#183769."""

import torch

torch.manual_seed(0)


@torch.compile
def pair(x):
    return torch.cat([torch.select(x, 1, 0), torch.select(x, 1, 1)])


for columns in (2, 1):
    try:
        print(f"{pair(torch.ones(3, columns)).sum():.1f}")
    except (IndexError, RuntimeError):
        print("rejected")
