"""Add bytes with wraparound, and widen the result. After pytorch/pytorch#105264."""

import torch

torch.manual_seed(0)


@torch.compile
def checksum(x):
    return (x + x).to(torch.int16)


for value in (20, 130, 200):
    print(checksum(torch.tensor(value, dtype=torch.uint8)).item())
