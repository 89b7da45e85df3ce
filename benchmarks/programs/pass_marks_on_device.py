"""Marks NumPy exam scores as passed inside a default-device block. After pytorch/pytorch#140884."""

import numpy as np
import torch

torch.manual_seed(0)
rng = np.random.default_rng(0)


@torch.compile
def passed(scores):
    return scores >= 55


with torch.device("cpu"):
    for _ in range(3):
        print(passed(rng.integers(20, 100, 8)).tolist())
