"""Run two scanned filters one after the other, and differentiate their controls. After pytorch/pytorch#153679."""

import torch
from torch._higher_order_ops.scan import scan

torch.manual_seed(0)


def smooth(signal, keep):
    def step(state, inputs):
        sample, rate = inputs
        state = rate * state + (sample - state).sin()
        return state, state.clone()

    return scan(step, torch.zeros(2, 4), (signal, keep))[1]


@torch.compile
def energy(signal, early, late):
    return smooth(smooth(signal, early), late).square().sum()


early, late = (torch.rand(6, 2, 4, requires_grad=True) for _ in range(2))
for _ in range(2):
    loss = energy(torch.randn(6, 2, 4), early, late)
    loss.backward()
    print(f"{loss:.3f} {early.grad.sum():.3f} {late.grad.sum():.3f}")
