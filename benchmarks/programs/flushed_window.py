"""Emit a window with its newest rows filled in, then clear it. After pytorch/pytorch#198094."""

import torch

torch.manual_seed(0)


@torch.compile
def flush(window, newest):
    complete = window.slice_scatter(newest, dim=0, start=3)
    window.zero_()
    return complete


window = torch.zeros(5, 4)
for _ in range(3):
    window[:3] += torch.rand(3, 4)
    print(f"{flush(window, torch.rand(2, 4)).sum():.3f} {window.sum():.3f}")
