"""Count positions with a cumulative sum of a stated type. After pytorch/pytorch#189518."""

import torch

torch.manual_seed(0)


@torch.compile
def positions(x):
    present = torch.ones(x.shape, dtype=torch.bool)
    return present.cumsum(-1, dtype=x.dtype)


for dtype in (torch.bfloat16, torch.float32):
    out = positions(torch.zeros(2, 3, dtype=dtype))
    print(out.dtype, out.tolist())
