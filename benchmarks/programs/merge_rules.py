"""Build two ways to merge branches from one factory. After pytorch/pytorch#197811."""

import torch

torch.manual_seed(0)


def merger(operation):
    def merge(left, right):
        return operation(left, right)

    return torch.compile(merge, backend="aot_eager")


for merge in (merger(torch.Tensor.__add__), merger(torch.Tensor.__mul__)):
    for _ in range(3):
        print(f"{merge(torch.rand(4), torch.rand(4)).sum():.3f}")
