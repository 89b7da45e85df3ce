"""Finds the first frame in which each sensor is over its limit. After pytorch/pytorch#174069."""

import torch

torch.manual_seed(0)


@torch.compile
def first_alarm(over_limit):
    fired, frame = over_limit.max(dim=1)
    return torch.where(fired, frame, -1)


levels = torch.rand(2, 7, 32)
frames = first_alarm(levels > 0.75)
print(frames[0].tolist())
print(frames[1].tolist())
