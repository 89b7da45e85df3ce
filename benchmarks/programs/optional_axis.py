"""Average over time if the input has a time axis. After pytorch/pytorch#198192."""

import torch

torch.manual_seed(0)


@torch.compile(backend="eager")
def pool(features):
    try:
        return features.mean(2)
    except IndexError:
        return features * 1


for shape in [(2, 3, 4), (2, 3)]:
    print(tuple(pool(torch.ones(shape)).shape))
