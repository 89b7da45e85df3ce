"""Squash a heat map in place, and find its peak in column order. After pytorch/pytorch#183082."""

import torch

torch.manual_seed(0)


@torch.compile
def peak(heat):
    squashed = heat * 0.5
    squashed.tanh_()
    return squashed.transpose(0, 1).argmax()


for _ in range(4):
    print(peak(torch.randn(4, 9)).item())
