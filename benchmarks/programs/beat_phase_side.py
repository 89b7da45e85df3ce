"""Take the phase within a beat, and the side of zero on which it lies. After pytorch/pytorch#183606."""

import torch

torch.manual_seed(0)


@torch.compile
def phase_and_side(beats):
    phase = beats.frac()
    return phase, phase.signbit(), phase.reciprocal()


beats = torch.cat([-torch.zeros(2), torch.tensor([-3.0, 2.0]), torch.randn(3) * 4])
phase, negative, rate = phase_and_side(beats)
print([f"{value:.3f}" for value in phase.tolist()])
print(negative.tolist())
print([f"{value:.2f}" for value in rate.tolist()])
