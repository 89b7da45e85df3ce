"""Sizes a buffer from a batch source that may not know its length. After pytorch/pytorch#195901."""

import operator

import torch

torch.manual_seed(0)


class Source:
    def __init__(self, remaining):
        self.remaining = remaining

    def __length_hint__(self):
        return NotImplemented if self.remaining is None else self.remaining


@torch.compile
def share_per_batch(budget, source):
    return budget / operator.length_hint(source, 8)


budget = torch.rand(4)
for remaining in (2, None, 5):
    print(remaining, share_per_batch(budget, Source(remaining)))
