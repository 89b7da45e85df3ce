"""Trains two modulated layer norms that take scale and shift from one table. After pytorch/pytorch#193061."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)
table = (torch.randn(4, 16) * 0.1).requires_grad_()


@torch.compile
def block(x):
    scale_a, shift_a, scale_b, shift_b = table.chunk(4)
    x = x + F.layer_norm(x, (16,)) * (1 + scale_a) + shift_a
    return x + F.layer_norm(x, (16,)) * (1 + scale_b) + shift_b


loss = block(torch.randn(64, 16)).square().mean()
loss.backward()
print(round(loss.item(), 3))
print([round(v, 3) for v in table.grad.norm(dim=1).tolist()])
