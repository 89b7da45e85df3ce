"""Attends within sliding windows of a signal, then shifts and normalises them. After pytorch/pytorch#181624."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
norm = nn.LayerNorm(4)


@torch.compile
def encode(signal):
    windows = signal.unfold(-1, 4, 2)
    mixed = F.scaled_dot_product_attention(windows, windows, windows)
    return norm(torch.roll(mixed, 1, dims=-1))


with torch.no_grad():
    encoded = encode(torch.randn(3, 5, 18))
print(tuple(encoded.shape))
print([round(v, 2) for v in encoded[0, 0, :2].flatten().tolist()])
