"""Merges the moments of two half batches with a named tuple that adds field by field. After pytorch/pytorch#175943."""

from collections import namedtuple

import torch

torch.manual_seed(0)


class Moments(namedtuple("Moments", "first second")):
    def __add__(self, other):
        return Moments(self.first + other.first, self.second + other.second)


@torch.compile
def variance(batch):
    top, bottom = (Moments(half.sum(0), half.square().sum(0)) for half in batch.chunk(2))
    both = top + bottom
    return both.second / len(batch) - (both.first / len(batch)) ** 2


for _ in range(3):
    print(variance(torch.randn(10, 4)))
