"""Anneal a robust loss's threshold, which is a Python float. After pytorch/pytorch#197889."""

import torch
from torch import nn

torch.manual_seed(0)


@torch.compile
def loss_of(prediction, target, scale):
    return nn.functional.huber_loss(prediction * scale, target, delta=scale + 0.01)


prediction, target = torch.randn(16) * 3, torch.randn(16)
for scale in (2.0, 1.5, 1.0, 0.5, 0.25):
    print(f"{loss_of(prediction, target, scale):.3f}")
