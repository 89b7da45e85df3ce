"""Hand out a generator that decays a tensor each time it is advanced. After pytorch/pytorch#146628."""

import torch

torch.manual_seed(0)


def decays(level):
    for _ in range(3):
        level.mul_(0.5)
        yield level.sum()


@torch.compile(backend="eager")
def schedule(level):
    level.add_(1)
    return decays(level)


for _ in range(2):
    level = torch.rand(4)
    steps = schedule(level)
    print(f"{level.sum():.3f}")
    print(f"{next(steps):.3f} {level.sum():.3f}")
