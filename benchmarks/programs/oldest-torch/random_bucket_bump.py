"""Picks one random bucket for a whole group and marks it as visited. After pytorch/pytorch#175903."""

import torch

torch.manual_seed(0)


@torch.compile
def visit(counts):
    order = torch.randperm(counts.shape[0])
    chosen = order.as_strided((counts.shape[0],), (0,))
    counts.index_put_((chosen,), counts[chosen] + 1.0)
    return counts


counts = torch.zeros(6)
for _ in range(3):
    visit(counts)
    print("visits so far", counts.sum().item())
