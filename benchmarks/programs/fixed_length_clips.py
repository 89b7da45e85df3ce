"""Resample clips to one length, skipping those that cannot be resampled. After pytorch/pytorch#197095."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def to_four_frames(clip):
    return F.interpolate(clip, size=4, mode="nearest")


for frames in (9, 0, 6):
    try:
        print(frames, to_four_frames(torch.randn(1, 2, frames)).sum(2))
    except RuntimeError:
        print(frames, "skipped")
