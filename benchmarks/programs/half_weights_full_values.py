"""Fall back to a cast when a batched product refuses mixed types. After pytorch/pytorch#177630."""

import torch

torch.manual_seed(0)


@torch.compile
def mix(weights, values):
    return weights @ values


for _ in range(2):
    weights, values = torch.rand(2, 2, 3, 4).half(), torch.rand(2, 2, 4, 3)
    try:
        print("direct", round(mix(weights, values).sum().item(), 2))
    except RuntimeError:
        print("cast", round((weights.float() @ values).sum().item(), 2))
