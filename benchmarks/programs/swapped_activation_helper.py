"""Tries two activations by rebinding the helper that a layer calls. After pytorch/pytorch#108898."""

import torch

torch.manual_seed(0)


def activation(x):
    return x.relu()


def smooth(x):
    return x * x.sigmoid()


@torch.compile
def layer(x):
    return activation(x - 0.5)


x = torch.randn(4)
print([round(v, 3) for v in layer(x).tolist()])
activation = smooth  # noqa: F811
print([round(v, 3) for v in layer(x).tolist()])
