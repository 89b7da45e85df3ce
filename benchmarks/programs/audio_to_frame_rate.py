"""Shrink audio of several lengths to one value for each hop. After pytorch/pytorch#147261."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)

HOP = 300


@torch.compile(dynamic=True, backend="aot_eager")
def to_frames(audio):
    return F.interpolate(audio, scale_factor=1 / HOP, mode="linear")


for hops in (396, 99, 198):
    frames = to_frames(torch.rand(1, 2, hops * HOP))
    print(tuple(frames.shape), f"{frames.mean():.2f}")
