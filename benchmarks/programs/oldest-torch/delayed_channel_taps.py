"""Reads overlapping taps out of the tail of a scaled signal. After pytorch/pytorch#192226."""

import torch

torch.manual_seed(0)


@torch.compile
def taps(signal):
    scaled = signal * 2 + 1
    tail = scaled[4:]
    return tail.as_strided((3, 3), (2, 1), tail.storage_offset()).sum(1)


print([round(v, 2) for v in taps(torch.arange(16.0)).tolist()])
