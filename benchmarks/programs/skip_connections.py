"""Take skip connections from the end, with a helper that calls iter. After pytorch/pytorch#196211."""

import torch

torch.manual_seed(0)


@torch.compile(backend="eager")
def decode(x):
    skips = reversed([x, x + 2, x + 5])
    last = next(skips)
    return last - next(iter(skips))


for _ in range(2):
    print(decode(torch.ones(2)).tolist())
