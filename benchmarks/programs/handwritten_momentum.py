"""Take bias-corrected steps that read their counter with item. After pytorch/pytorch#185382."""

import torch

torch.manual_seed(0)


def update(weight, velocity, count):
    count += 1
    velocity.mul_(0.5).add_(weight)
    rate = 0.1 / (1 - 0.5 ** count.item())
    weight.addcdiv_(velocity, velocity.abs() + 1, value=-rate)


@torch.compile
def fit(weight):
    velocity, count = torch.zeros_like(weight), torch.zeros(())
    for _ in range(5):
        update(weight, velocity, count)
    return weight


print([round(v, 3) for v in fit(torch.tensor([1.0, -2.0])).tolist()])
