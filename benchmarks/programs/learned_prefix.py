"""Overwrite the start of a sequence with a learned prefix. After pytorch/pytorch#180771."""

import torch

torch.manual_seed(0)


@torch.compile
def total(sequence, prefix):
    return sequence.slice_scatter(prefix, dim=0, end=3).sum()


prefix = torch.randn(3, requires_grad=True)
for _ in range(3):
    sequence = torch.randn(8, requires_grad=True)
    total(sequence, prefix).backward()
    print(sequence.grad.tolist(), prefix.grad.tolist())
