"""Branch on whether two accumulators are one object. After pytorch/pytorch#196173."""

import torch

torch.manual_seed(0)


class Accumulator:
    def __init__(self):
        self.count = 0


@torch.compile(backend="eager")
def update(x, first, second):
    first.count += 1
    if first is second:
        return x * 2
    second.count += 10
    return x + 1


one, other = Accumulator(), Accumulator()
for pair in ((one, other), (one, one), (one, other), (other, other)):
    one.count = other.count = 0
    print(update(torch.full((2,), 3.0), *pair).tolist(), one.count, other.count)
