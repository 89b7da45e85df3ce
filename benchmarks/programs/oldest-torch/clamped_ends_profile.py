"""Takes the gradient of a profile's total after its first cells are given set values. After pytorch/pytorch#183898."""

import torch

torch.manual_seed(0)


@torch.compile
def total_load(profile, fixed):
    return torch.slice_scatter(profile, fixed, dim=0, start=0, end=3).sum()


profile = torch.rand(9, requires_grad=True)
fixed = torch.rand(3, requires_grad=True)
load = total_load(profile, fixed)
load.backward()
print("load", round(load.item(), 3))
print("profile gradient", profile.grad.tolist())
print("fixed gradient", fixed.grad.tolist())
