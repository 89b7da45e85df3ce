"""Runs complex layers on antenna samples, conjugating in between. After pytorch/pytorch#171852."""

import torch
from torch import nn

torch.manual_seed(0)


class Beamformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.steer = nn.Linear(9, 9, dtype=torch.cfloat)
        self.combine = nn.Conv2d(1, 2, 3, dtype=torch.cfloat)
        self.read = nn.Linear(2, 3, dtype=torch.cfloat)

    def forward(self, samples):
        steered = self.steer(samples.conj())
        grid = torch.complex(steered.real.tanh(), steered.imag).conj().view(-1, 1, 3, 3)
        return self.read(self.combine(grid).conj().flatten(1))


model = torch.compile(Beamformer())
for _ in range(3):
    print(model(torch.randn(4, 9, dtype=torch.cfloat)).abs().mean(0).detach())
