"""Attend with a bias under autocast. After pytorch/pytorch#124901."""

import torch
from torch import nn

torch.manual_seed(0)
project = nn.Linear(8, 8)


@torch.compile(backend="aot_eager")
def attend(x, bias):
    q = project(x)
    return nn.functional.scaled_dot_product_attention(q.float(), q.float(), q, attn_mask=bias)


x, bias = torch.randn(1, 2, 4, 8), torch.zeros(4, 4)
for enabled in (False, True):
    with torch.no_grad(), torch.autocast("cpu", enabled=enabled):
        out = attend(x, bias)
    print(out.dtype, round(out.float().mean().item(), 1))
