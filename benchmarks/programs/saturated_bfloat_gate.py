"""Differentiate a gate whose values sit on its limits. After pytorch/pytorch#185472."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def gate(x):
    return F.hardtanh(x, -0.9, 0.9)


levels = torch.tensor([-0.9, 0.2, 0.9, 1.5], dtype=torch.bfloat16, requires_grad=True)
for _ in range(2):
    gate(levels).sum().backward()
    print(levels.grad.tolist())
