"""Fold half-precision spikes into one flag for each neuron. After pytorch/pytorch#197106."""

import torch

torch.manual_seed(0)


@torch.compile
def fired(spikes):
    return spikes.sum(dtype=torch.bool), spikes.prod(dim=1, dtype=torch.bool)


for _ in range(3):
    anything, always = fired(torch.randn(5, 3).add(1).relu().half())
    print(anything.item(), always.tolist())
