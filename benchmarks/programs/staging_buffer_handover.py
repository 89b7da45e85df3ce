"""Hands a staged table over to the live one and empties the stage. After pytorch/pytorch#113030."""

import torch

torch.manual_seed(0)


@torch.compile
def publish(live, staged):
    live.data = staged
    staged.data = torch.empty(0)
    return live.sum()


live = torch.zeros(5)
for _ in range(3):
    staged = torch.rand(5)
    total = publish(live, staged)
    print(f"{total.item():.4f}", live, staged.numel())
