"""Take the next gain from a running generator. After pytorch/pytorch#146348."""

import torch

torch.manual_seed(0)


@torch.compile(backend="eager", fullgraph=True)
def amplify(x, source):
    return x * next(iter(source))


gains = (0.5**k for k in range(5))
for _ in range(3):
    print(amplify(torch.rand(2), gains).round(decimals=3))
