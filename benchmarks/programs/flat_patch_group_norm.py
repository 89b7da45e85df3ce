"""Normalise flat patches twice, and take the log of what is left. After pytorch/pytorch#181696."""

import torch

torch.manual_seed(0)

net = torch.nn.Sequential(torch.nn.BatchNorm1d(6), torch.nn.ELU(), torch.nn.GroupNorm(6, 6)).eval()


@torch.compile
def log_contrast(patches):
    return net(patches).abs().clamp(min=1e-6).log().mean()


with torch.no_grad():
    for brightness in (1.0, 0.7, 2.3):
        print(f"{log_contrast(torch.full((4, 6, 12), brightness)):.1f}")
