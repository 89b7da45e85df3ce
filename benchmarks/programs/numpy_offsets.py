"""Mix NumPy into a compiled function, after a graph break. After pytorch/pytorch#112951."""

import numpy as np
import torch

torch.manual_seed(0)


@torch.compile(backend="eager")
def shifted(x, count):
    y = x * 2
    print("shifting")
    return y + torch.from_numpy(np.arange(count) / 2).float(), np.float32(count) * np.ones(2)


for _ in range(2):
    values, weights = shifted(torch.ones(3), 3)
    print(values.tolist(), weights.tolist())
