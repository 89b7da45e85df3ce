"""Takes the gradient of an energy with respect to an inner feature map. After pytorch/pytorch#185829."""

import torch

torch.manual_seed(0)
mixing = torch.randn(3, 3)


@torch.compile
def sensitivity(positions):
    features = torch.tanh(positions @ mixing)
    energy = (features**2).sum()
    (slope,) = torch.autograd.grad(energy, features, allow_unused=True)
    if slope is None:
        slope = torch.zeros_like(features)
    return energy.detach(), slope.norm(dim=1)


energy, strength = sensitivity(torch.randn(4, 3, requires_grad=True))
print(round(float(energy), 3), [round(v, 3) for v in strength.tolist()])
