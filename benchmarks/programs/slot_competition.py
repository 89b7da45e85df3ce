"""Let slots compete for inputs with a softmax over the queries. After pytorch/pytorch#196468."""

import torch

torch.manual_seed(0)


@torch.compile
def assign(slots, keys, values):
    affinity = (slots @ keys.transpose(-2, -1)) / 4.0
    return affinity.softmax(dim=-2) @ values


for _ in range(3):
    update = assign(torch.randn(2, 2, 3, 16), torch.randn(2, 2, 7, 16), torch.randn(2, 2, 7, 16))
    print(f"{update.abs().mean():.3f}")
