"""Picks frames of a clip with a fractional step. After pytorch/pytorch#185812."""

import torch

torch.manual_seed(0)


@torch.compile
def pick_frames(clip):
    index = torch.arange(0.5, clip.shape[0], 1.5, dtype=torch.int64)
    return clip[index], index


frames, index = pick_frames(torch.rand(9))
print(index.tolist())
print([round(v, 3) for v in frames.tolist()])
