"""Extend a key cache that starts as a flat empty tensor, at first with no keys. After pytorch/pytorch#185535."""

import torch

torch.manual_seed(0)


@torch.compile
def extend(cache, keys):
    return torch.cat([cache, keys], dim=-2)


cache = torch.tensor([])
for fresh in (0, 3, 1):
    cache = extend(cache, torch.randn(1, 2, fresh, 6))
    print(tuple(cache.shape), round(cache.sum().item(), 3))
