"""Shrink a map of severity classes to the worst class of each region. After pytorch/pytorch#143752."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def worst_per_region(scores):
    return F.adaptive_max_pool2d(scores.argmax(dim=1), 3)


for _ in range(2):
    try:
        print(worst_per_region(torch.randn(1, 12, 6, 6)).tolist())
    except RuntimeError as error:
        print("no map:", type(error).__name__)
