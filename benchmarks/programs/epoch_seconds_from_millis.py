"""Turn integer millisecond stamps into seconds with NumPy. After pytorch/pytorch#141343."""

import numpy as np
import torch

torch.manual_seed(0)
rng = np.random.default_rng(0)


@torch.compile
def to_seconds(stamps, ticks_per_second):
    return stamps / ticks_per_second


stamps = 1_700_000_000_000 + np.cumsum(rng.integers(500, 9000, size=6))
rates = np.full(6, 1000)
seconds = to_seconds(stamps, rates)
print(seconds.dtype)
print("gaps", [round(float(gap), 1) for gap in np.diff(seconds)])
