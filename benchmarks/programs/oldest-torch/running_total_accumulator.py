"""Adds batch totals to an accumulator object that the caller keeps. After pytorch/pytorch#182234."""

import torch

torch.manual_seed(0)


class Total:
    def __init__(self, value):
        self.value = value

    def __add__(self, other):
        return Total(self.value + other.value)

    def __iadd__(self, other):
        self.value = self.value + other.value
        return self


@torch.compile
def record(total, batch):
    total += Total(batch.sum(0))
    return batch.amax()


total = Total(torch.zeros(3))
for _ in range(3):
    print(record(total, torch.randint(0, 9, (2, 3)).float()).item(), total.value.tolist())
