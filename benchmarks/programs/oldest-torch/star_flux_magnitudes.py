"""Turns luminosities in watts into asinh magnitudes. After pytorch/pytorch#183767."""

import torch

torch.manual_seed(0)


@torch.compile
def magnitudes(watts, softening):
    return -1.0857 * torch.asinh(watts / (2 * softening))


watts = 10.0 ** torch.linspace(14, 28, 16) * (1 + 0.1 * torch.rand(16))
result = magnitudes(watts, 50.0)
print([round(v, 1) for v in result.tolist()])
print("brightest star", result.argmin().item())
