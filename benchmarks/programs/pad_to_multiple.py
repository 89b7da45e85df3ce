"""Pad batches to a multiple of four rows. After pytorch/pytorch#169602."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager", dynamic=True)
def pad(x):
    missing = -x.shape[0] % 4
    if missing > 0:
        x = torch.cat([x, x.new_zeros(missing, 3)])
    return x + 1


for rows in (6, 8, 9, 10):
    out = pad(torch.ones(rows, 3))
    print(tuple(out.shape), out.sum().item())
