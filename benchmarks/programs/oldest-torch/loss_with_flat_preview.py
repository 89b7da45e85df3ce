"""Returns a loss together with a flat preview taken without gradients. After pytorch/pytorch#187346."""

import torch
from torch import nn

torch.manual_seed(0)
layer = nn.Linear(3, 2)


@torch.compile
def step(x):
    hidden = layer(x) * 3
    with torch.no_grad():
        preview = hidden.view(-1)
    return hidden.square().mean(), preview


loss, preview = step(torch.randn(2, 3))
loss.backward()
print(round(loss.item(), 3), [round(v, 3) for v in preview.tolist()])
print(round(layer.weight.grad.norm().item(), 3))
