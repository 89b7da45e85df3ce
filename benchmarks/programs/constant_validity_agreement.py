"""Check a mask of active channels against a default in which all are active. After pytorch/pytorch#188231."""

import torch

torch.manual_seed(0)


@torch.compile
def agreement(readings):
    default = torch.full_like(readings, 0.75).any(-1)
    chosen = torch.where(default, default, default)
    unchanged = torch.isclose(chosen, default)
    return unchanged, (readings.mean(-1) * unchanged).sum()


for _ in range(2):
    unchanged, total = agreement(torch.randn(2, 3, 4, 4))
    print(unchanged.dtype, unchanged.int().tolist(), f"{total:.3f}")
