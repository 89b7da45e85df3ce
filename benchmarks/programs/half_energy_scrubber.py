"""Square half-precision amplitudes and zero the ones that overflow. After pytorch/pytorch#183607."""

import torch

torch.manual_seed(0)


@torch.compile
def usable_energy(amplitude):
    energy = amplitude * amplitude
    overflowed = energy.isinf()
    return energy.masked_fill(overflowed, 0.0), overflowed.sum()


for loudness in (20, 120, 400):
    energy, dropped = usable_energy((loudness * torch.rand(48)).half())
    print(loudness, "dropped", dropped.item(), "largest", energy.max().item())
