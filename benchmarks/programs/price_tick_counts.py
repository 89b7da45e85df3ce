"""Counts how many whole ticks fit in each quoted price. After pytorch/pytorch#197895."""

import torch

torch.manual_seed(0)


@torch.compile
def whole_ticks(prices, tick):
    return (prices // tick).long()


tick = torch.tensor([0.1, 0.2, 0.05], dtype=torch.float64)
for day in range(3):
    prices = torch.randint(1, 30, (4, 3)).double() / 2
    print("day", day, whole_ticks(prices, tick).tolist())
