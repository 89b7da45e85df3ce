"""Looks up chosen spectrum bins, starting from an empty choice. After pytorch/pytorch#188227."""

import torch

torch.manual_seed(0)


@torch.compile
def chosen_bins(spectrum, choice=None):
    if choice is None:
        choice = torch.empty_strided((0, 0), (-1, 0), dtype=torch.long)
    return torch.float_power(spectrum, 0.3).gather(0, choice)


spectrum = torch.randn(4, 4, dtype=torch.cfloat)
for choice in (None, torch.tensor([[1, 3]]), torch.tensor([[0, 2]])):
    print(chosen_bins(spectrum, choice).abs())
