"""Builds a flat baseline that keeps the gaps of a measured series. After pytorch/pytorch#186281."""

import torch

torch.manual_seed(0)


@torch.compile
def baseline(series, level):
    return series * 0 + level


series = torch.randn(8)
series[[2, 5]] = float("nan")
flat = baseline(series, torch.tensor(1.5))
print(flat.tolist())
print("days covered", int(flat.isfinite().sum()))
