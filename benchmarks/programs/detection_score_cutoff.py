"""Keeps the bfloat16 detections that beat a changing cutoff. After pytorch/pytorch#128306."""

import torch

torch.manual_seed(0)


@torch.compile
def kept(scores, cutoff):
    return scores > cutoff


scores = (torch.randint(1, 10, (24,)) / 10).bfloat16()
for cutoff in (0.2, 0.3, 0.4, 0.6):
    print(cutoff, kept(scores, cutoff).nonzero().flatten().tolist())
