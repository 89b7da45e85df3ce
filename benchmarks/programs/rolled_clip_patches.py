"""Rotates a channels-last clip by a frame and cuts patches from its memory. After pytorch/pytorch#174963."""

import torch

torch.manual_seed(0)


@torch.compile
def patches(clip):
    rotated = clip.roll(-1, 0)
    return rotated.as_strided((6, 8), (5, 1))


for _ in range(3):
    clip = torch.randint(0, 256, (2, 5, 2, 5)).contiguous(memory_format=torch.channels_last)
    print(patches(clip).sum(1))
