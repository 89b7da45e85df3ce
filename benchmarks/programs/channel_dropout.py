"""Train with dropout of whole channels, and with a random mask. After pytorch/pytorch#142853."""

import torch
from torch import nn

torch.manual_seed(0)
convolution = nn.Conv2d(2, 4, 3)


@torch.compile
def features(x):
    hidden = nn.functional.dropout2d(convolution(x), 0.5)
    return torch.relu_(nn.functional.dropout(hidden.transpose(1, 3), 0.2)) * (torch.rand(4) > 0.1)


for _ in range(4):
    features(torch.randn(2, 2, 6, 6)).sum().backward()
    print(tuple(convolution.weight.grad.shape))
