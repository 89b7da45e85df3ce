"""Rectifies overlapping windows of a signal in place and sums each. After pytorch/pytorch#98143."""

import torch

torch.manual_seed(0)


@torch.compile
def window_levels(signal):
    windows = (signal - signal.mean()).unfold(0, 4, 2)
    windows.abs_()
    return windows.sum(1)


print([round(v, 3) for v in window_levels(torch.randn(10)).tolist()])
