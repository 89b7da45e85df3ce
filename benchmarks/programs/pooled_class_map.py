"""Pool a map of class numbers, casting it if that is refused. After pytorch/pytorch#143801."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def coarse(labels):
    return F.adaptive_avg_pool2d(labels, 2)


for _ in range(2):
    labels = torch.randint(0, 9, (1, 5, 5))
    try:
        out = coarse(labels)
    except RuntimeError:
        out = F.adaptive_avg_pool2d(labels.float(), 2)
    print(out.dtype, [round(v, 2) for v in out.flatten().tolist()])
