"""Reverse a route with a custom operator that reads from a copy. After pytorch/pytorch#198031."""

import torch

torch.manual_seed(0)


@torch.library.custom_op("routes::write_backwards", mutates_args=("target",))
def write_backwards(target: torch.Tensor, stops: torch.Tensor) -> None:
    for position, stop in enumerate(stops):
        target[-1 - position] = stop


@torch.compile
def turn_around(route):
    write_backwards(route, route.clone())
    return route.diff().abs().sum()


for _ in range(3):
    route = torch.randperm(6).float()
    print(round(turn_around(route).item(), 3), route.tolist())
