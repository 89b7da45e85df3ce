"""Use a newer activation if the library has one. After pytorch/pytorch#153605."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def activate(x):
    try:
        return F.squared_relu(x)
    except AttributeError:
        return F.relu(x).square()


for _ in range(2):
    print(activate(torch.randn(4)).round(decimals=3))
