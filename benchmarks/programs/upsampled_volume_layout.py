"""Upsample a channels-last volume, and flatten it without a copy where possible. After pytorch/pytorch#183771."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def upsample(volume):
    return F.interpolate(volume, size=(4, 4, 6), mode="nearest")


for _ in range(2):
    out = upsample(torch.rand(2, 3, 2, 2, 3).to(memory_format=torch.channels_last_3d))
    print(f"{out.sum():.2f}", out.is_contiguous())
