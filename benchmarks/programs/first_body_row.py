"""Decay a table, and return the first row below its header. After pytorch/pytorch#198095."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def decay(table, body):
    table.mul_(0.5)
    return body[0]


table = torch.rand(5, 3) * 10
for _ in range(3):
    print(f"{decay(table, table[2:]).sum():.3f}")
