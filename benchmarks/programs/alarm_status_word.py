"""Sets a status word in stages and returns a scalar view of it. After pytorch/pytorch#97083."""

import torch

torch.manual_seed(0)


@torch.compile
def check(readings):
    word = torch.tensor([9])[:1]
    status = word.squeeze()
    word[0] = 0
    if readings.max() > 1.0:
        word[0] = 3
    else:
        word[0] = 1
    return status


with torch.no_grad():
    for spread in (0.1, 3.0, 0.2, 4.0):
        print(spread, check(torch.randn(10) * spread).item())
