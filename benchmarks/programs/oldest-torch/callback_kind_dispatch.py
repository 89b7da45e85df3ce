"""Passes a strength to callbacks that are plain functions, but not to methods. After pytorch/pytorch#193593."""

import types

import torch

torch.manual_seed(0)


class Limiter:
    def __init__(self, ceiling):
        self.ceiling = ceiling

    def apply(self, x, strength=1.0):
        return (x * strength).clamp(max=self.ceiling)


def boost(x, strength=1.0):
    return x * strength


@torch.compile
def chain(x, limiter):
    for callback in (boost, limiter.apply):
        x = callback(x, 3.0) if isinstance(callback, types.FunctionType) else callback(x)
    return x


print([round(v, 3) for v in chain(torch.randn(4), Limiter(5.0)).tolist()])
