"""Divide by a running scale, then update the scale in the same forward. After pytorch/pytorch#197039."""

import torch

torch.manual_seed(0)


class Scaled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(4))
        self.register_buffer("scale", torch.ones(4))

    def forward(self, x):
        out = (self.gain * (x / (self.scale + 0.1))).tanh()
        self.scale.lerp_(x.abs().mean(dim=0), 0.5)
        return out


layer = Scaled()
compiled = torch.compile(layer)
for _ in range(3):
    layer.zero_grad()
    compiled(3 * torch.rand(6, 4)).sum().backward()
    print(f"{layer.gain.grad.sum():.3f} {layer.scale.sum():.3f}")
