"""Adds echoes of earlier frames, with a configurable memory depth. After pytorch/pytorch#195029."""

from collections import deque

import torch

torch.manual_seed(0)


@torch.compile(dynamic=False)
def add_echo(frames, depth):
    memory = deque(maxlen=depth)
    out = []
    for frame in frames.unbind(0):
        mixed = frame
        for earlier in memory:
            mixed = mixed + 0.5 * earlier
        out.append(mixed)
        memory.append(frame)
    return torch.stack(out)


frames = torch.randint(0, 8, (4, 3)).float()
for depth in (0, 2):
    print(depth, add_echo(frames, depth).sum(1).tolist())
