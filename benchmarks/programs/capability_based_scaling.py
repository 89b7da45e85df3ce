"""Scales a reading if its sensor offers a gain or an offset. After pytorch/pytorch#195969."""

from typing import Protocol, runtime_checkable

import torch


@runtime_checkable
class HasGain(Protocol):
    gain: float


@runtime_checkable
class HasOffset(Protocol):
    offset: float


class Probe:
    def __init__(self):
        self.gain = 2.5


@torch.compile
def read(sensor, raw):
    if isinstance(sensor, HasGain | HasOffset):
        return raw * getattr(sensor, "gain", 1.0) + getattr(sensor, "offset", 0.0)
    return raw.clone()


print(read(Probe(), torch.arange(3.0)).tolist())
