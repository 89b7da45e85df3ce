"""Tells a nested gain generator about an overload so that it backs off. After pytorch/pytorch#188825."""

import torch

torch.manual_seed(0)


def channel(x):
    try:
        yield x * 4
    except OverflowError:
        yield x * 2


def mixer(x):
    try:
        yield from channel(x)
    except OverflowError:
        yield torch.zeros_like(x)


@torch.compile
def play(x):
    source = mixer(x)
    loud = next(source)
    return loud, source.throw(OverflowError())


for level in play(torch.rand(3)):
    print([round(v, 3) for v in level.tolist()])
