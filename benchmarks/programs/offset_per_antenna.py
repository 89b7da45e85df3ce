"""Add a constant complex offset to every antenna's samples. After pytorch/pytorch#174891."""

import torch

torch.manual_seed(0)


@torch.compile
def add_carrier(samples):
    return samples + torch.full((3, 1), 0.5, dtype=samples.dtype)


for _ in range(3):
    total = add_carrier(torch.randn(3, 4, dtype=torch.complex64)).sum()
    print(f"{total.real:.3f} {total.imag:.3f}")
