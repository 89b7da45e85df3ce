"""Turn frame numbers into nanoseconds. After pytorch/pytorch#175966."""

import torch

torch.manual_seed(0)


@torch.compile
def timestamps(start):
    return start + torch.arange(8) * torch.tensor([10**9])


for start in range(2):
    print(timestamps(torch.tensor(start)).tolist())
