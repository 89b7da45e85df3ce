"""Limit a predicted log scale by a bound that NumPy computes. After pytorch/pytorch#94174."""

import numpy as np
import torch

torch.manual_seed(0)


@torch.compile
def limited_scale(offsets):
    bound = np.log(1000 / 16)
    return offsets.mean().clamp(min=-bound, max=bound).exp()


for spread in (1.0, 30.0):
    scale = limited_scale(torch.randn(8) * spread)
    print(scale.dtype, round(scale.item(), 3))
