"""Divides 32-bit audio samples, some at full scale, by signed per-channel factors. After pytorch/pytorch#184406."""

import torch

torch.manual_seed(0)


@torch.compile
def attenuate(samples, factors):
    return torch.div(samples, factors, rounding_mode="floor")


factors = torch.tensor([2, -1, 4], dtype=torch.int32)
for block in range(3):
    samples = torch.randint(-50000, 50000, (2, 3), dtype=torch.int32)
    if block == 2:
        samples[0] = torch.iinfo(torch.int32).min
    print(block, attenuate(samples, factors).tolist())
