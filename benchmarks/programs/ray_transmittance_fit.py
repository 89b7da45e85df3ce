"""Fits the transmittance along rays that meet an opaque wall. After pytorch/pytorch#174016."""

import torch

torch.manual_seed(0)


@torch.compile
def light_reaching(clearness):
    return torch.cumprod(clearness, 1).sum()


clearness = torch.rand(3, 7, 16) * 0.5 + 0.5
clearness[:, 3] = 0.0
clearness.requires_grad_()
for step in range(3):
    light = light_reaching(clearness)
    (gradient,) = torch.autograd.grad(light, clearness)
    print(step, f"{light.item():.3f}", gradient.mean((0, 2)))
    with torch.no_grad():
        clearness.sub_(0.01 * gradient).clamp_(0, 1)
