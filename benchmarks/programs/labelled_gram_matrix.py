"""Computes Gram matrices of features wrapped in a marker subclass. After pytorch/pytorch#193932."""

import torch

torch.manual_seed(0)


class Features(torch.Tensor):
    pass


@torch.compile
def gram(features):
    return features.t() @ features


for _ in range(3):
    result = gram(torch.randn(6, 3).as_subclass(Features))
    print(type(result).__name__, [round(value, 4) for value in result.flatten().tolist()])
