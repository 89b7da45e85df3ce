"""Differentiate a small sigmoid recurrence that is written as a scan. After pytorch/pytorch#195977."""

import torch
from torch._higher_order_ops.scan import scan

torch.manual_seed(0)

LEAK = 0.6


def cell(state, frame):
    state = torch.sigmoid(frame + LEAK * state)
    return state, state.clone()


@torch.compile
def energy(frames):
    _, states = scan(cell, torch.zeros(2, 4), frames)
    return states.square().mean()


for _ in range(2):
    frames = torch.randn(5, 2, 4, requires_grad=True)
    loss = energy(frames)
    loss.backward()
    print(f"{loss:.3f} {frames.grad.sum():.3f}")
