"""Retry attention with a cast mask when a double one is refused. After pytorch/pytorch#171191."""

import torch

torch.manual_seed(0)


@torch.compile
def attend(query, key, value, mask):
    scores = query.bmm(key.transpose(1, 2)) + mask
    return scores.softmax(-1).bmm(value)


for _ in range(2):
    query, key, value = torch.randn(3, 2, 4, 8)
    mask = torch.zeros(4, 4, dtype=torch.float64)
    try:
        print("direct", round(attend(query, key, value, mask).sum().item(), 2))
    except RuntimeError:
        print("cast", round(attend(query, key, value, mask.float()).sum().item(), 2))
