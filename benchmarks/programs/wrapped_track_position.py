"""Wraps bfloat16 distances around a closed track. After pytorch/pytorch#186875."""

import torch

torch.manual_seed(0)


@torch.compile
def position(distance):
    return torch.remainder(distance, 2.3)


for _ in range(3):
    print(position((torch.rand(12) * 200).bfloat16()).tolist())
