"""Collects the outputs of selected layers in the order they were asked for. After pytorch/pytorch#196167."""

import torch
from torch.utils._ordered_set import OrderedSet


@torch.compile
def select(features):
    wanted = OrderedSet([3, 0, 2])
    wanted.add(1)
    return wanted, torch.stack([features[i] for i in wanted]).sum(1)


wanted, sums = select(torch.arange(12.0).view(4, 3))
print(dict(zip(wanted, sums.tolist())))  # noqa: B905
