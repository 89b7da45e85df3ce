"""Count the bytes of a transposed matrix that are not zero. After pytorch/pytorch#185515."""

import torch

torch.manual_seed(0)


@torch.compile
def used_bytes(x):
    return torch.count_nonzero(x.t().contiguous().view(torch.uint8), dim=1)


for _ in range(2):
    print(used_bytes(torch.randn(2, 3).round()).tolist())
