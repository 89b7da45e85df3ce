"""Replace the first steps of a sequence and differentiate its total. After pytorch/pytorch#180164."""

import torch

torch.manual_seed(0)


@torch.compile
def total(sequence, prefix):
    return sequence.slice_scatter(prefix, 1, 0, 2).sum(1)


sequence = torch.randn(2, 5, 3, requires_grad=True)
for _ in range(2):
    total(sequence, torch.randn(2, 2, 3)).sum().backward()
    print(sequence.grad[0, :, 0].tolist())
