"""Pools wide feature maps to 7 by 7 and totals them per image. After pytorch/pytorch#179931."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def mass(features):
    return F.adaptive_avg_pool2d(features, 7).flatten(1).sum(dim=-1)


features = torch.randint(0, 3, (3, 2049, 14, 14)).float()
print([round(value, 2) for value in mass(features).tolist()])
