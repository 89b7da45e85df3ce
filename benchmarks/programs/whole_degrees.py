"""Split angles into whole degrees and minutes with NumPy. After pytorch/pytorch#198052."""

import numpy as np
import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def split(angles):
    degrees = np.fix(angles)
    return degrees, (angles - degrees) * 60


for _ in range(3):
    degrees, minutes = split((40 * torch.randn(4)).double().numpy())
    print(degrees, minutes.round(1))
