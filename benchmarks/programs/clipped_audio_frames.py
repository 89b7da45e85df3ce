"""Amplifies a signal, frames it with overlap and clips the frames in place. After pytorch/pytorch#183888."""

import torch

torch.manual_seed(0)


@torch.compile
def frames(signal):
    loud = signal * 3
    return loud.unfold(-1, 6, 3).clamp_(-1, 1)


for _ in range(3):
    print(frames(torch.randn(2, 17)).sum(-1))
