"""Shift a delay line in place, and push a new frame. After pytorch/pytorch#197829."""

import torch

torch.manual_seed(0)


@torch.compile
def push(line, frame):
    line[1:] = line[:-1].clone()
    line[0] = frame
    return line.mean(dim=0)


line = torch.rand(5, 8)
for _ in range(3):
    print(f"{push(line, torch.rand(8)).sum():.3f}")
