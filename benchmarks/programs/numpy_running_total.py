"""Rebuild a signal from byte-sized differences with NumPy. After pytorch/pytorch#198056."""

import numpy as np
import torch

torch.manual_seed(0)


@torch.compile(backend="eager")
def decode(deltas):
    return np.cumsum(deltas)


for deltas in ([1, 2, -1, 4], [90, 60, 70, -5]):
    print(decode(np.array(deltas, dtype=np.int8)).tolist())
