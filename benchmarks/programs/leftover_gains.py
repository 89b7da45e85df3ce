"""Apply all gains, then whatever is left of them. After pytorch/pytorch#152262."""

import torch

torch.manual_seed(0)


@torch.compile(backend="eager")
def amplify(x):
    gains = reversed([2.0, 3.0, 5.0])
    return x * sum(list(gains)) + next(gains, 0.0)


for _ in range(3):
    print(amplify(torch.rand(2)).round(decimals=3))
