"""Caps each band and carries the overflow into the next one. After pytorch/pytorch#166350."""

import torch

torch.manual_seed(0)


@torch.compile
def carry_overflow(levels):
    bands = list(levels.unbind(0))
    kept = []
    for i, band in enumerate(iter(bands)):
        kept.append(band.clamp(max=4))
        if i + 1 < len(bands):
            bands[i + 1] = bands[i + 1] + (band - 4).relu()
    return torch.stack(kept)


levels = torch.randint(0, 9, (4, 3)).float()
print(levels.tolist())
print(carry_overflow(levels).tolist())
