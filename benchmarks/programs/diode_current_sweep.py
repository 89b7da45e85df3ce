"""Sweeps the current of a back-to-back diode pair up to very high drive. After pytorch/pytorch#183763."""

import torch

torch.manual_seed(0)


@torch.compile
def current(drive):
    return torch.sinh(drive) * 1e-36


for top in (80.0, 85.0, 89.2):
    print(top, current(top - torch.rand(5) * 0.3))
