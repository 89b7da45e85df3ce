"""Moves pending alarm flags into the active set and clears the pending ones. After pytorch/pytorch#174187."""

import torch

torch.manual_seed(0)


@torch.compile
def hand_over(active, pending):
    active.data = pending
    pending.data = torch.zeros_like(pending)
    return active + pending


active, pending = torch.rand(6) > 0.5, torch.rand(6) > 0.4
print("raised", hand_over(active, pending).tolist())
print("active", active.tolist())
print("pending", pending.tolist())
