"""Interleaves time, row and column rotary angles looked up from one table. After pytorch/pytorch#178148."""

import torch

torch.manual_seed(0)


@torch.compile
def interleave(positions, table):
    angles = table[positions]
    mixed = angles[0].clone()
    mixed[..., 1::3] = angles[1, ..., 1::3]
    mixed[..., 2::3] = angles[2, ..., 2::3]
    return mixed


table = torch.randn(64, 20)
positions = torch.randint(0, 64, (3, 9))
mixed = interleave(positions, table)
print([round(v, 2) for v in mixed.sum(1).tolist()])
