"""Counts the readings that equal a fill value in a bfloat16 log. After pytorch/pytorch#173987."""

import torch


@torch.compile
def missing(readings, fill):
    return (readings == fill).sum()


for fill in (-9.9, 3.14, 0.1):
    readings = torch.tensor([1.0, fill, 2.5, fill, fill], dtype=torch.bfloat16)
    print(fill, int(missing(readings, fill)))
