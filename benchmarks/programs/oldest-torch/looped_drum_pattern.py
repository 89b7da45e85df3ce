"""Loops a short accent pattern inside a bar of bounded length. After pytorch/pytorch#195010."""

from collections import deque

import torch

torch.manual_seed(0)


@torch.compile
def render_bar(hit):
    pattern = deque([hit, hit * 0.5, hit * 0.25], maxlen=8)
    bar = pattern * 3
    return torch.stack(list(bar))


bar = render_bar(torch.randint(1, 9, (4,)).float())
print("beats", bar.shape[0])
print("loudness", bar.sum(1).tolist())
