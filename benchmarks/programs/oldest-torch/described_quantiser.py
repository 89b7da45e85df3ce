"""Quantises a signal and returns a description of the settings used. After pytorch/pytorch#167369."""

import torch

torch.manual_seed(0)


class Quantiser:
    def __init__(self, levels):
        self.levels = levels

    def __repr__(self):
        return f"Quantiser(levels={self.levels})"


@torch.compile(fullgraph=True)
def quantise(x, settings):
    return torch.floor(x * settings.levels).long(), repr(settings)


codes, label = quantise(torch.rand(6), Quantiser(8))
print(label, codes.tolist())
