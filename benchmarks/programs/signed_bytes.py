"""Multiply small integers whose products wrap around. After pytorch/pytorch#109105."""

import torch

torch.manual_seed(0)


@torch.compile
def mix(x, y):
    return (x * 6 * y + x * 6).to(torch.int32)


for _ in range(2):
    print(mix(*torch.randint(4, 9, (2, 3), dtype=torch.int8)).tolist())
