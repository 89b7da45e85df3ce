"""Reshape a NumPy signal in place into zero-padded rows. After pytorch/pytorch#113539."""

import numpy as np
import torch

rng = np.random.default_rng(0)


@torch.compile
def into_rows(signal):
    scaled = signal * 0.5
    scaled.resize((3, 4), refcheck=False)
    return scaled


for _ in range(2):
    rows = into_rows(rng.normal(size=10))
    print(rows.shape, np.round(rows.sum(axis=-1), 5))
