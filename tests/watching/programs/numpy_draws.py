"""Dynamo draws NumPy's random numbers from torch's generator, unless it is told not to."""

import numpy as np
import torch


@torch.compile(backend="eager")
def ignores_the_seed(x):
    return x + torch.from_numpy(np.random.rand(3))


@torch.compile(backend="eager")
def follows_the_seed(x):
    return x + torch.from_numpy(np.random.rand(3))


ignores_the_seed(torch.zeros(3))
torch._dynamo.config.use_numpy_random_stream = True
follows_the_seed(torch.zeros(3))
