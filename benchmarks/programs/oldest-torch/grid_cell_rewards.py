"""Accumulates rewards in a table keyed by grid cell objects. After pytorch/pytorch#186669."""

from dataclasses import dataclass, field

import torch

torch.manual_seed(0)


@dataclass(frozen=True)
class Cell:
    row: int
    column: int
    visitor: str = field(default="", compare=False)


@torch.compile
def totals(rewards):
    table = {}
    for i, cell in enumerate([Cell(0, 1, "ann"), Cell(2, 2, "bob"), Cell(0, 1, "cy")]):
        table[cell] = table.get(cell, 0) + rewards[i]
    return torch.stack(list(table.values()))


print(totals(torch.randint(1, 9, (3, 2)).float()).tolist())
