"""Take gradient steps on a list of weights with a scaled foreach subtraction. After pytorch/pytorch#184415."""

import torch

torch.manual_seed(0)


@torch.compile
def descend(weights, gradients):
    return torch._foreach_sub(weights, gradients, alpha=0.1)


weights = [torch.randn(6), torch.randn(2, 3)]
for _ in range(3):
    weights = descend(weights, [2 * weight for weight in weights])
    print([round(weight.norm().item(), 3) for weight in weights])
