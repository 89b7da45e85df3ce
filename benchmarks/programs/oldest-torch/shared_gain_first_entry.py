"""Scales by the first entry of a settings table, read once at compile time. After pytorch/pytorch#189042."""

import torch

torch.manual_seed(0)


@torch.compiler.assume_constant_result
def leading_gain(gains):
    return float(next(iter(gains.values())))


@torch.compile
def amplify(x, gains):
    return x * leading_gain(gains)


x = torch.randint(1, 9, (4,)).float()
print(amplify(x, {"left": 2.0, "right": 5.0}).tolist())
print(amplify(x, {"right": 5.0, "left": 2.0}).tolist())
