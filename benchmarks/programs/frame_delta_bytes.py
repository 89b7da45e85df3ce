"""Stores the change between frames as wrapping bytes and restores it. After pytorch/pytorch#156788."""

import torch

torch.manual_seed(0)


@torch.compile
def encode(previous, current):
    return (current - previous).to(torch.uint8)


previous = torch.randint(60, 190, (12,)).float()
for _ in range(3):
    current = previous + torch.randint(-9, 10, (12,))
    delta = encode(previous, current)
    print("delta", delta.tolist(), "restored", (previous.to(torch.uint8) + delta).tolist())
    previous = current
