"""Keeps the latest frame in a buffer through a custom operator. After pytorch/pytorch#139257."""

import torch
from torch import nn

torch.manual_seed(0)


@torch.library.custom_op("frames::adopt", mutates_args=("slot",))
def adopt(slot: torch.Tensor, frame: torch.Tensor) -> None:
    slot.set_(frame)


@adopt.register_fake
def _(slot, frame):
    slot.set_(frame)


class Tracker(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("latest", torch.empty(0))

    def forward(self, frame):
        adopt(self.latest, frame.relu())
        return self.latest * 0.5


tracker = Tracker()
track = torch.compile(tracker)
with torch.no_grad():
    for _ in range(3):
        print(track(torch.randn(2, 4)).flatten(), tuple(tracker.latest.shape))
