"""Adds one to a copy of a tally for each sliding window that covers a sample. After pytorch/pytorch#174371."""

import torch

torch.manual_seed(0)


@torch.compile
def add_coverage(tally):
    updated = tally.clone()
    windows = updated.as_strided((3, 3), (1, 1), 0)
    windows.add_(1.0)
    return windows


tally = torch.randint(0, 5, (12,)).float()
print("before", tally.tolist())
print("windows", add_coverage(tally).tolist())
