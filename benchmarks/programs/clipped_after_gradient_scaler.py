"""Clip features behind autograd's back, after a function that scales their gradient. After pytorch/pytorch#194534."""

import torch
from torch import nn

torch.manual_seed(0)


class QuarterGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx, features):
        return features

    @staticmethod
    def backward(ctx, gradient):
        return gradient / 4


trunk, head = nn.Linear(4, 6), nn.Linear(6, 1)


@torch.compile
def head_loss(features):
    features.data.clamp_(-0.5, 0.5)
    return head(features).square().mean()


loss = head_loss(QuarterGradient.apply(trunk(torch.randn(8, 4))))
loss.backward()
print(f"{loss:.3f} {trunk.weight.grad.norm():.3f} {head.weight.grad.norm():.3f}")
