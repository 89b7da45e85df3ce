"""Attends under a padding mask and counts the queries left with no key. After pytorch/pytorch#100318."""

import math

import torch

torch.manual_seed(0)


@torch.compile
def attend(q, k, v, mask):
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1)) + mask
    return torch.softmax(scores, dim=-1) @ v


q, k, v = (torch.randn(1, 2, 4, 8) for _ in range(3))
mask = torch.zeros(4, 4)
mask[3, :] = mask[:, 3] = float("-inf")
out = attend(q, k, v, mask)
valid = ~out.isnan().any(-1)
print(int((~valid).sum()), "queries without keys; mean size", round(out[valid].abs().mean().item(), 3))
