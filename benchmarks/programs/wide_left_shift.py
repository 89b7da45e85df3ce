"""Shift flags by amounts that may exceed their width. After pytorch/pytorch#143566."""

import torch

torch.manual_seed(0)


@torch.compile
def place(flags, positions):
    return torch.bitwise_left_shift(flags, positions)


flags = torch.ones(4, dtype=torch.int32)
for positions in ([0, 1, 5, 30], [2, 31, 32, 40]):
    print(place(flags, torch.tensor(positions, dtype=torch.int32)).tolist())
