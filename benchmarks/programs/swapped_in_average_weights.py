"""Swap averaged weights into a served model between requests. After pytorch/pytorch#186796."""

import torch
from torch import nn

torch.manual_seed(0)

model = nn.Sequential(nn.Linear(4, 5), nn.ReLU(), nn.Linear(5, 2))
served = torch.compile(model)
averaged = [nn.Parameter(0.5 * p.detach() + 0.1) for p in model.parameters()]
request = torch.randn(4)

with torch.no_grad():
    for _ in range(3):
        print([round(value, 3) for value in served(request).tolist()])
        for live, spare in zip(model.parameters(), averaged, strict=False):
            torch.utils.swap_tensors(live, spare)
