"""Push a tangent through a rounding that has its own forward rule. After pytorch/pytorch#192985."""

import torch

torch.manual_seed(0)


class Snap(torch.autograd.Function):
    @staticmethod
    def forward(x):
        return x.round()

    @staticmethod
    def setup_context(ctx, inputs, output):
        pass

    @staticmethod
    def jvp(ctx, tangent):
        return tangent * 0.5


@torch.compile(backend="aot_eager")
def sensitivity(x, direction):
    return torch.func.jvp(Snap.apply, (x,), (direction,))[1]


print(sensitivity(torch.tensor([0.3, 1.8]), torch.ones(2)).tolist())
