"""Pass masks that differ only in a default argument. After pytorch/pytorch#178365."""

import torch

torch.manual_seed(0)


@torch.compile(backend="eager")
def masked_total(x, keep):
    return (x * keep(torch.arange(6))).sum()


masks = [lambda position, start=start: position >= start for start in (0, 2, 4)]
for keep in masks:
    print(masked_total(torch.arange(6.0), keep).item())
