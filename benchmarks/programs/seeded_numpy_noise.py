"""Check that seeding NumPy repeats an augmentation. After pytorch/pytorch#145293."""

import numpy as np
import torch

torch.manual_seed(0)


@torch.compile(backend="eager")
def jitter(x):
    return x + torch.from_numpy(np.random.uniform(-1, 1, size=4))


runs = []
for _attempt in range(2):
    np.random.seed(7)
    runs.append(jitter(torch.zeros(4)))
print("repeatable:", torch.equal(*runs))
