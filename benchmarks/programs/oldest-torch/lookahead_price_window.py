"""Averages a bounded price window as it would be after two forecast ticks. After pytorch/pytorch#188220."""

from collections import deque

import torch

torch.manual_seed(0)
window = deque((torch.rand(3) * 10 for _ in range(3)), maxlen=3)


@torch.compile
def preview(window, forecast):
    trial = window.copy()
    for tick in forecast:
        trial.append(tick)
    return torch.stack(list(trial)).mean(0), len(trial)


mean, used = preview(window, [torch.full((3,), 20.0), torch.full((3,), 30.0)])
print("mean", [round(v, 2) for v in mean.tolist()])
print("ticks used", used, "ticks kept", len(window))
