"""Share items between shelves, and keep them in stock when none is open. After pytorch/torchdynamo#318."""

import torch

torch.manual_seed(0)


@torch.compile
def per_shelf(items, shelves):
    try:
        return items // shelves
    except RuntimeError:
        return torch.zeros_like(items)


items = torch.randint(10, 90, (4,))
for shelves in (3, 5, 0):
    print(shelves, per_shelf(items, torch.tensor(shelves)).tolist())
