"""Standardise readings that are tiny in SI units. After pytorch/pytorch#197089."""

import torch

torch.manual_seed(0)


@torch.compile
def standardise(readings):
    return (readings - readings.mean()) / readings.std()


for unit in (1e-9, 1e-15, 1e-26):
    print(f"{standardise(torch.randn(32) * unit).max():.3f}")
