"""Bin a transposed table, and clear one bin through a flat handle. After pytorch/pytorch#198364."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def to_bins(values, widths):
    return torch.div(values, widths, rounding_mode="floor")


for _ in range(3):
    bins = to_bins((torch.rand(4, 3) * 20 + 5).T, torch.rand(3, 4) + 1)
    scratch = bins.flatten()
    scratch[0] = 0
    print(bins.sum().item(), scratch.sum().item())
