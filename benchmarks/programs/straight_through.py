"""Take per-example gradients through a straight-through rounding. After pytorch/pytorch#193279."""

import torch

torch.manual_seed(0)


class Round(torch.autograd.Function):
    @staticmethod
    def forward(x):
        return x.round()

    @staticmethod
    def setup_context(context, inputs, output):
        pass

    @staticmethod
    def backward(context, gradient):
        return gradient


slope = torch.compile(torch.func.grad(lambda x: (Round.apply(x) * x).sum()), backend="aot_eager")
for _ in range(3):
    print(f"{slope(torch.randn(5) * 3).sum():.3f}")
