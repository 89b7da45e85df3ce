"""Average a map of integer ranks down to a thumbnail. After pytorch/pytorch#143738."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def thumbnail(scores):
    ranks = scores.argsort(dim=-1)
    return F.avg_pool2d(ranks, 2)


for _image in range(2):
    small = thumbnail(torch.randn(1, 1, 4, 8))
    print(small.dtype, small.flatten().tolist())
