"""Add rows into a table, at random places or all at one place. Shapes are rows x width."""

import torch
from torch import Tensor

SHAPES = {"cpu": [(262144, 1), (32768, 128)], "cuda": [(16777216, 1), (1048576, 128), (65536, 4096)]}
DTYPES = ["float32", "int64"]
PATTERNS = ["random", "colliding"]
SMOKE = (4096, 16)


def inputs(shape: tuple[int, int], dtype: torch.dtype, pattern: str) -> tuple[Tensor, ...]:
    rows, width = shape
    places = torch.randint(rows, (rows, 1)) if pattern == "random" else torch.full((rows, 1), rows // 2)
    # Few significant bits, so that a sum is the same in any order and a single lost update shows.
    table, updates = (torch.randint(-64, 65, shape).to(dtype) for _ in range(2))
    if dtype.is_floating_point:
        table, updates = table / 16, updates / 16
    return table, places.expand(rows, width), updates


def eager(table: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    return table.scatter_add(0, index, updates)


def ideal_bytes(table: Tensor, index: Tensor, updates: Tensor) -> int:
    return 2 * table.nbytes + updates.nbytes + len(index) * index.element_size()
