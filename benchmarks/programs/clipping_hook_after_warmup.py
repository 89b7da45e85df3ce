"""Start clipping a layer's input gradient after a first step. After pytorch/pytorch#115750."""

import torch

torch.manual_seed(0)
layer = torch.nn.Linear(3, 2)


@torch.compile(backend="aot_eager")
def loss(x):
    return layer(x).square().sum()


for step in range(3):
    if step == 1:
        layer.register_full_backward_hook(lambda module, into, out: (into[0].clamp(-0.01, 0.01),))
    x = torch.randn(3, requires_grad=True)
    loss(x).backward()
    print(x.grad.round(decimals=3))
