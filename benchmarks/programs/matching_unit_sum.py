"""Adds two measurements, converting the second if its unit differs. After pytorch/pytorch#142055."""

import torch


class Unit:
    def __init__(self, name, metres):
        self.name, self.metres = name, metres

    def __eq__(self, other):
        return self.name == other.name


@torch.compile
def add_lengths(a, b, name, metres):
    base, other = Unit("m", 1.0), Unit(name, metres)
    converted = base != other
    return a + (b * other.metres if converted else b), converted


for name, metres in (("m", 1.0), ("km", 1000.0)):
    total, converted = add_lengths(torch.tensor([1.0, 2.0]), torch.tensor([0.5, 0.25]), name, metres)
    print(name, total.tolist(), converted)
