"""Decays weights but leaves tensors marked as buffers alone. After pytorch/pytorch#149991."""

import torch
from torch import nn


@torch.compile
def decayed(tensor):
    return tensor.clone() if isinstance(tensor, nn.Buffer) else tensor * 0.5


state = {"weight": torch.full((3,), 2.0), "running_mean": nn.Buffer(torch.full((3,), 4.0))}
for name, tensor in state.items():
    print(name, decayed(tensor).tolist())
