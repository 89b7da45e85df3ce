"""Cools a rod with a custom operator, pins one end and keeps a snapshot of each step. After pytorch/pytorch#195484."""

import torch

torch.manual_seed(0)


@torch.library.custom_op("rod::cool", mutates_args=["heat"])
def cool(heat: torch.Tensor) -> None:
    heat.mul_(0.8)


@torch.compile
def advance(heat, boundary):
    cooled = heat.clone()
    cool(cooled)
    pinned = cooled.slice_scatter(boundary, dim=0, start=0, end=2)
    heat.copy_(pinned)
    return pinned


heat = torch.rand(6)
snapshots = [advance(heat, torch.rand(2)) for _ in range(3)]
print(torch.stack(snapshots))
