"""Attenuates one window of a track and mixes it with a delayed window. After pytorch/pytorch#178680."""

import torch


@torch.compile
def mix(dry, delayed):
    dry.mul_(0.5)
    return dry + delayed


for delay in (4, 2, 1):
    track = torch.arange(1.0, 11.0)
    print(delay, mix(track[:4], track[delay : delay + 4]).tolist())
