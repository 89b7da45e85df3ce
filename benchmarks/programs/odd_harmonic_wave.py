"""Sums the first odd harmonics, taking them one at a time from a filtered generator. After pytorch/pytorch#176693."""

import torch

torch.manual_seed(0)


@torch.compile
def wave(phase):
    orders = (order for order in range(1, 12) if order % 2)
    signal = torch.zeros_like(phase)
    for _ in range(4):
        order = next(orders)
        signal = signal + torch.sin(order * phase) / order
    return signal


for _ in range(3):
    print(wave(torch.rand(5) * 3))
