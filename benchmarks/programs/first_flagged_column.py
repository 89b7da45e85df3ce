"""Find whether each row has an outlier, and where the first one is. After pytorch/pytorch#143568."""

import torch

torch.manual_seed(0)


@torch.compile
def first_outlier(readings):
    found, column = (readings.abs() > 2.8).max(dim=1)
    return found, column


for _day in range(2):
    found, column = first_outlier(torch.randn(6, 203))
    print(found.tolist(), column.tolist())
