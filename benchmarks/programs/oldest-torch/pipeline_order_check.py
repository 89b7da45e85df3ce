"""Runs preprocessing stages and says whether they match the reference recipe. After pytorch/pytorch#184672."""

from collections import OrderedDict

import torch

torch.manual_seed(0)


@torch.compile
def preprocess(x, stages):
    reference = OrderedDict([("shift", 2), ("scale", 3)])
    if stages == reference:
        return x * 3 + 6, "fused"
    for name, amount in stages.items():
        x = x + amount if name == "shift" else x * amount
    return x, "stepwise"


x = torch.randint(0, 9, (4,)).float()
for stages in (OrderedDict(shift=2, scale=3), OrderedDict(scale=3, shift=2)):
    y, route = preprocess(x, stages)
    print(route, y.tolist())
