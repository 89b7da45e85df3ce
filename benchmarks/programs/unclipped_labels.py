"""Reject a batch whose soft labels are above one. After pytorch/pytorch#193757."""

import torch
from torch import nn

torch.manual_seed(0)


@torch.compile
def loss_of(logits, labels):
    return nn.functional.binary_cross_entropy(logits.sigmoid(), labels)


for top in (1.0, 1.0, 1.0, 1.0, 1.0, 1.8):
    try:
        print(f"{loss_of(torch.randn(8), torch.linspace(0, top, 8)):.3f}")
    except RuntimeError:
        print("rejected")
