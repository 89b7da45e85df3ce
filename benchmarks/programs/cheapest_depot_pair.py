"""Picks the cheapest shop and depot pair from a table kept by depot. After pytorch/pytorch#197739."""

import torch

torch.manual_seed(0)


@torch.compile
def cheapest(cost_by_depot):
    cost_by_shop = cost_by_depot.T + 2.5
    return torch.argmin(cost_by_shop)


for day in range(4):
    shop, depot = divmod(cheapest(torch.rand(5, 7) * 40).item(), 5)
    print(f"day {day}: shop {shop}, depot {depot}")
