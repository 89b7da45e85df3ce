"""Turns phases into amplitudes in place and finds the lowest cell, column by column. After pytorch/pytorch#183894."""

import torch

torch.manual_seed(3)


@torch.compile
def quietest(phases):
    phases.sin_()
    return phases.t().argmin()


for _ in range(3):
    print(quietest(torch.randn(5, 7)).item())
