"""Adds a fixed complex load to a measured impedance. After pytorch/pytorch#172073."""

import torch

torch.manual_seed(0)


@torch.compile
def in_series(measured):
    load = torch.scalar_tensor(2.5, dtype=torch.complex64)
    return (load + load + measured).abs()


print(round(in_series(torch.tensor(1 + 2j)).item(), 3))
