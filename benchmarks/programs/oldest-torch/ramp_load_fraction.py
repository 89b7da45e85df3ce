"""Turns road gradients into the share of weight along the slope. After pytorch/pytorch#186018."""

import torch

torch.manual_seed(0)


@torch.compile
def along_slope(gradient):
    return torch.sin(torch.atan(gradient))


for gradient in (0.1, 0.75, float("nan")):
    print(gradient, round(along_slope(torch.tensor([gradient])).item(), 3))
