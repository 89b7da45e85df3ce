"""Computes the start offsets of packed sequences from a mask. After pytorch/pytorch#189895."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile(fullgraph=True)
def offsets(mask):
    lengths = mask.sum(-1, dtype=torch.int32)
    return F.pad(lengths.cumsum(0, dtype=torch.int32), (1, 0))


print(offsets(torch.rand(1, 16384) > 0.25).tolist())
