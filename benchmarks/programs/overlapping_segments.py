"""Damp one segment and measure another, which later overlaps it. After pytorch/pytorch#139789."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def damp_and_measure(segment, probe):
    segment.mul_(0.25)
    return probe.square().sum()


for start in (None, 2, 1):
    wave = torch.rand(8) + 1
    probe = torch.rand(4) if start is None else wave[start : start + 4]
    print(f"{damp_and_measure(wave[:4], probe):.3f}")
