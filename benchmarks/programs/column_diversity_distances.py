"""Measure the distances between the columns of a codebook. After pytorch/pytorch#170939."""

import torch
from torch.nn import functional

torch.manual_seed(0)


@torch.compile
def column_distances(codebook):
    return functional.pdist(codebook.transpose(0, 1))


codebook = torch.randn(12, 4)
for shrink in (1.0, 0.5):
    distances = column_distances(codebook * shrink)
    print([round(value, 3) for value in distances.tolist()])
