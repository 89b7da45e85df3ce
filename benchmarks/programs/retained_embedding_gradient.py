"""Keep the gradient of the features given to a head. After pytorch/pytorch#146212."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def head(features):
    features.retain_grad()
    return features.sigmoid().sum()


weight = torch.randn(3, requires_grad=True)
for scale in (1.0, 2.0):
    features = weight * scale
    head(features).backward()
    print(None if features.grad is None else features.grad.round(decimals=3), weight.grad.round(decimals=3))
