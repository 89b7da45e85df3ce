"""Tries several settings of an in-place CELU and skips the ones torch rejects. After pytorch/pytorch#183762."""

import torch

torch.manual_seed(0)


@torch.compile
def mean_activation(x, alpha):
    hidden = x * 2 - 0.5
    return torch.celu_(hidden, alpha).mean()


x = torch.randn(40)
for alpha in (0.0, 0.5, 1.0):
    try:
        print(alpha, round(mean_activation(x, alpha).item(), 3))
    except RuntimeError:
        print(alpha, "rejected")
