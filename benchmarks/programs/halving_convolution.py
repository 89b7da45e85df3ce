"""Choose a convolution's padding from the length's parity. After pytorch/pytorch#101014."""

import torch
from torch import nn

torch.manual_seed(0)
kernel = torch.ones(1, 1, 4)


@torch.compile(backend="aot_eager", dynamic=True)
def halve(wave):
    return nn.functional.conv1d(wave, kernel, stride=2, padding=1 + wave.shape[-1] % 2)


for length in (9, 13, 12):
    out = halve(torch.ones(1, 1, length))
    print(out.shape[-1], out.sum().item())
