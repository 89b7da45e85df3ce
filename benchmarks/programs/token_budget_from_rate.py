"""Keeps a number of tokens worked out by rounding a NumPy scalar. After pytorch/pytorch#141258."""

import numpy as np
import torch

torch.manual_seed(0)


@torch.compile
def summary(tokens):
    budget = round(np.ceil(2.4 * 1.5))
    return tokens[:budget].mean(0)


for _ in range(3):
    print(summary(torch.randn(10, 4)))
