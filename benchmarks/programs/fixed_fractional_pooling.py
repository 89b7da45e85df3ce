"""Shrinks images by fractional max pooling with pooling offsets fixed in advance. After pytorch/pytorch#171258."""

import torch
from torch import nn

torch.manual_seed(0)
pool = nn.FractionalMaxPool2d(3, output_size=(9, 9), _random_samples=torch.rand(2, 3, 2))
shrink = torch.compile(pool)
for _ in range(3):
    print(shrink(torch.randn(2, 3, 23, 23)).sum((2, 3)).flatten())
