"""Sweep the width of a robust loss and skip invalid widths. After pytorch/pytorch#194501."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile(dynamic=False)
def loss(guess, truth, width):
    return F.smooth_l1_loss(guess, truth, beta=width)


guess, truth = torch.randn(2, 6)
for width in (0.5, -0.5):
    try:
        print(width, round(loss(guess, truth, width).item(), 3))
    except RuntimeError:
        print(width, "skipped")
