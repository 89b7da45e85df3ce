"""Compress signed residuals with NumPy's cube root. After pytorch/pytorch#198052."""

import numpy as np
import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def compress(measured, predicted):
    return np.cbrt(measured - predicted)


for _ in range(3):
    print(compress(torch.rand(4).double().numpy(), torch.rand(4).double().numpy()).round(3))
