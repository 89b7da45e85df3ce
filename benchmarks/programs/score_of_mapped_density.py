"""Map a compiled log-derivative over points, where the density is compiled too. After pytorch/pytorch#154036."""

import torch

torch.manual_seed(0)


@torch.compile(fullgraph=True)
def density(x):
    return (-x.square()).exp() + 0.1


def twice(x):
    value = density(x)
    return value, value


@torch.compile(fullgraph=True)
def score(x):
    slope, value = torch.func.jacrev(twice, has_aux=True)(x)
    return slope / value


for _ in range(2):
    points = torch.randn(6)
    heights, scores = torch.vmap(density)(points), torch.vmap(score)(points)
    print(f"{heights.sum():.3f} {scores.sum():.3f}", tuple(scores.shape))
