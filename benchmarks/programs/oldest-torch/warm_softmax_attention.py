"""Runs hand-written masked attention with a fixed softmax temperature. After pytorch/pytorch#174049."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def attend(query, key, value, mask):
    q, k, v = (t.permute(0, 2, 1, 3) for t in (query, key, value))
    scores = q @ k.transpose(-2, -1) / 1.5
    return F.softmax(scores + mask, dim=-1) @ v


@torch.compile
def attend_heads_first(q, k, v, mask):
    scores = q @ k.transpose(-2, -1) / 1.5
    return F.softmax(scores + mask, dim=-1) @ v


query, key, value = (torch.randn(2, 6, 4, 16) for _ in range(3))
mask = torch.full((6, 6), -1e4).triu(1)
with torch.no_grad():
    out = attend(query, key, value, mask)
    print([round(v, 2) for v in out[0, 0, -1, :5].tolist()])
    heads = [t.transpose(1, 2).contiguous() for t in (query, key, value)]
    out = attend_heads_first(*heads, mask)
    print([round(v, 2) for v in out[1, 2, -1, :5].tolist()])
