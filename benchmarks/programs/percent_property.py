"""Set a gain in percent through a property. After pytorch/pytorch#176599."""

import torch

torch.manual_seed(0)


class Gain:
    def __init__(self):
        self.fraction = 1.0

    @property
    def percent(self):
        return self.fraction * 100

    @percent.setter
    def percent(self, amount):
        self.fraction = amount / 100


@torch.compile(backend="eager")
def attenuate(x):
    gain = Gain()
    gain.percent = 40
    return x * gain.fraction, gain.percent


for _ in range(3):
    out, percent = attenuate(torch.rand(5))
    print(f"{out.sum():.3f} {percent:.1f}")
