"""Average a list of accumulated complex gradients in place. After pytorch/pytorch#197376."""

import torch

torch.manual_seed(0)


@torch.compile
def average(gradients, count):
    torch._foreach_div_(gradients, count)


gradients = [torch.randn(size, dtype=torch.complex64) for size in (3, 5)]
for _ in range(2):
    average(gradients, 2.0)
    print([round(g.abs().sum().item(), 3) for g in gradients])
