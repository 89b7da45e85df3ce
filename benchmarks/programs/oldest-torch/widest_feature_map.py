"""Pads feature strips to the widest one and adds them up. After pytorch/pytorch#191401."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def merge(strips):
    widest = max(strips, key=lambda strip: strip.shape[-1])
    total = torch.zeros_like(widest)
    for strip in strips:
        total = total + F.pad(strip, (0, widest.shape[-1] - strip.shape[-1]))
    return total


print(merge([torch.randint(0, 9, (2, n)).float() for n in (3, 5, 2)]).tolist())
