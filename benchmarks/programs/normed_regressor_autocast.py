"""Trains a weight-normalised regressor under autocast with varying batch sizes. After pytorch/pytorch#194329."""

import torch
from torch import nn
from torch._inductor.lowering import make_fallback

torch.manual_seed(0)
make_fallback(torch.ops.aten.sum)  # keep the library kernel for sums
model = nn.Sequential(nn.utils.parametrizations.weight_norm(nn.Linear(65, 3)), nn.Linear(3, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)


@torch.compile(dynamic=True)
def forward_and_backward(batch):
    with torch.autocast("cpu", dtype=torch.bfloat16):
        total = model(batch).sum()
        total.backward()
    return total.detach()


for rows in (4, 6, 5):
    optimizer.zero_grad()
    total = forward_and_backward(torch.randn(rows, 65))
    optimizer.step()
    print(rows, f"{total.item():.3f}", model[0].bias.grad, model[1].weight.grad)
