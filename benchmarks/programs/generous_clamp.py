"""Limit small integers to a range that is wider than their type. After pytorch/pytorch#198071."""

import torch

torch.manual_seed(0)


@torch.compile
def limit(samples):
    return samples.clamp(-500, 500)


for dtype in (torch.int16, torch.int8):
    samples = torch.tensor([-100, -7, 0, 20, 110], dtype=dtype)
    print(limit(samples).tolist())
