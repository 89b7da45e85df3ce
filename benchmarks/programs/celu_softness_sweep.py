"""Sweeps the softness of an in-place CELU, skipping invalid settings. After pytorch/pytorch#178480."""

import torch

torch.manual_seed(0)


@torch.compile(dynamic=True)
def activate(hidden, softness):
    return torch.celu_(hidden * 2, softness).mean(1)


hidden = torch.randn(3, 10)
for softness in (1.0, 0.5, 0.0):
    try:
        print(softness, activate(hidden, softness))
    except RuntimeError:
        print(softness, "skipped")
