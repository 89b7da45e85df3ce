"""Skips a resize step when the recent and the expected frame sizes agree. After pytorch/pytorch#184606."""

from collections import deque

import torch

torch.manual_seed(0)


class Sizes(list):
    def area(self):
        return self[0] * self[1]


@torch.compile
def normalise(frame, recent):
    sizes = Sizes(frame.shape)
    steady = recent == deque([4, 4])
    if sizes == [4, 6] and steady:
        return frame / sizes.area(), steady
    return frame, steady


out, steady = normalise(torch.rand(4, 6), deque([4, 4]))
print(round(out.sum().item(), 3), steady)
