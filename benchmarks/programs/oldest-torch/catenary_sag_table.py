"""Tabulates the log height of a steep hanging chain along its span. After pytorch/pytorch#183765."""

import torch

torch.manual_seed(0)


@torch.compile
def log_height(distance, stiffness):
    return torch.log10(stiffness * torch.cosh(distance / stiffness))


distance = torch.linspace(0.0, 44.6, 16)
print([round(v, 1) for v in log_height(distance, 0.5).tolist()])
