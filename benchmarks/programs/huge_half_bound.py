"""Reject a bound that half precision cannot hold. After pytorch/pytorch#195675."""

import torch

torch.manual_seed(0)


@torch.compile
def cap(logits):
    return logits.clamp(max=1e9)


try:
    print(cap(torch.tensor([1.0, 8.0], dtype=torch.float16)).tolist())
except RuntimeError:
    print("rejected")
