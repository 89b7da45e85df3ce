"""Applies an affine map and reports a bias whose shape does not fit. After pytorch/pytorch#195579."""

import torch

torch.manual_seed(0)


@torch.compile(dynamic=False)
def score(bias, row, weight):
    return torch.addmm(bias, row, weight)


row, weight = torch.randn(1, 1), torch.randn(1, 1)
for bias in (torch.randn(1, 1), torch.randn(6, 1)):
    try:
        out = score(bias, row, weight)
        print(tuple(out.shape), round(out.sum().item(), 3))
    except RuntimeError:
        print("bias does not fit:", tuple(bias.shape))
