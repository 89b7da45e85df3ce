"""Prepares a layer's input with one plain hook and one hook that is a method. After pytorch/pytorch#170429."""

import torch
from torch import nn

torch.manual_seed(0)


class Standardiser:
    def __init__(self, scale):
        self.scale = scale

    def apply(self, module, args):
        return (args[0] / self.scale,)


def clip_input(module, args):
    return (args[0].clamp(-1, 1),)


layer = nn.Sequential(nn.Linear(5, 2))
layer.register_forward_pre_hook(clip_input)
layer.register_forward_pre_hook(Standardiser(4.0).apply)


@torch.compile
def score(model, x):
    return model(x).sum(0)


print([round(v, 3) for v in score(layer, torch.randn(3, 5)).tolist()])
