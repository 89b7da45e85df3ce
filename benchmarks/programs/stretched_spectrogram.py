"""Stretch a small spectrogram by a factor that leaves its height alone. After pytorch/pytorch#198201."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def stretch(spectrogram):
    return F.interpolate(spectrogram, scale_factor=(1.2, 1.75), mode="nearest")


for _ in range(3):
    bands = stretch(torch.rand(1, 1, 4, 8)).mean(dim=-1).flatten()
    print([round(band, 3) for band in bands.tolist()])
