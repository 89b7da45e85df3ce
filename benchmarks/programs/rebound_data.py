"""Replace a tensor's data while an older view of it is in use. After pytorch/pytorch#94773."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def swap(x):
    old = x[:]
    x.data = torch.ones_like(x)
    return old * 2


for _ in range(2):
    x = torch.rand(2, 3)
    print(f"{swap(x).sum():.3f} {x.sum():.3f}")
