"""Total the pooled features of each image. After pytorch/pytorch#180848."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def totals(features):
    return F.adaptive_avg_pool2d(features, (7, 7)).flatten(start_dim=1).sum(1)


for _ in range(2):
    print(totals(torch.randn(3, 65, 8, 8)).round(decimals=2))
