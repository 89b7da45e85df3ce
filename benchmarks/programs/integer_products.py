"""Add up four products of integer matrices. After pytorch/pytorch#190764."""

import torch

torch.manual_seed(0)


@torch.compile
def total(x, y, z, p, q, r):
    return ((x @ y + x @ z) + (p @ q + p @ r)).sum(1)


for _ in range(2):
    print(total(*torch.randint(-(2**15), 2**15, (6, 2, 2), dtype=torch.int32) * 3).tolist())
