"""Turns rises and whole-step runs into slope angles. After pytorch/pytorch#189799."""

import torch

torch.manual_seed(0)


@torch.compile
def slope_angle(rise, run, offset=None):
    steps = run.ceil()
    if offset is None:
        offset = torch.zeros_like(steps)
    return torch.atan(rise / (steps + offset))


for _ in range(3):
    rise = torch.rand(8) + 0.5
    run = torch.randn(8) * 1.5
    print([round(angle, 3) for angle in slope_angle(rise, run).tolist()])
