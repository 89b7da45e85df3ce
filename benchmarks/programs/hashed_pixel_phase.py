"""Turns byte values into phases with a wrapping power hash. After pytorch/pytorch#98149."""

import torch


@torch.compile
def phase(codes):
    return torch.cos(codes.pow(3))


codes = torch.tensor([2, 5, 8, 11, 40], dtype=torch.uint8)
print([round(v, 3) for v in phase(codes).tolist()])
