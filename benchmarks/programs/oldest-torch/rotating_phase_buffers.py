"""Rotates three phase buffers and mixes them with fixed weights. After pytorch/pytorch#191403."""

from collections import deque

import torch

torch.manual_seed(0)


@torch.compile
def advance(phases, drive):
    phases.rotate(1)
    phases[0] = phases[0] + drive
    return phases[0] + 0.5 * phases[1] + 0.25 * phases[2]


phases = deque(torch.randint(0, 8, (3,)).float() for _ in range(3))
for _ in range(3):
    print(advance(phases, torch.ones(3)).tolist())
print([phase.tolist() for phase in phases])
