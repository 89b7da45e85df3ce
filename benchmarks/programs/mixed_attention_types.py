"""Reject attention whose weights and values have different types. After pytorch/pytorch#171190."""

import torch

torch.manual_seed(0)


@torch.compile
def attend(q, k, v):
    scores = (q @ k.transpose(-2, -1)) / 2.0
    return scores.float().softmax(-1).half() @ v


q, k, v = torch.rand(3, 1, 2, 4, 4).unbind()
try:
    print(tuple(attend(q, k, v).shape))
except RuntimeError:
    print("rejected")
