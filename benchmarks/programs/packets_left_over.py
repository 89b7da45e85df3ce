"""Finds the bytes left after whole packets, skipping links of size zero. After pytorch/pytorch#143649."""

import torch

torch.manual_seed(0)


@torch.compile
def left_over(payload, packet):
    return torch.fmod(payload, packet)


for link in range(3):
    payload, packet = torch.randint(100, 900, (5,)), torch.randint(8, 64, (5,))
    if link == 1:
        packet[2] = 0
    try:
        print(link, left_over(payload, packet).tolist(), flush=True)
    except RuntimeError:
        print(link, "skipped", flush=True)
