"""Remember the first scale with lru_cache, while the setting behind it changes. After pytorch/pytorch#152994."""

import functools

import torch

torch.manual_seed(0)
settings = {"scale": 1.0}


@functools.lru_cache
def first_scale():
    return settings["scale"]


@torch.compile(backend="eager")
def rescale(x):
    return x * first_scale()


first_scale()
for step in range(4):
    settings["scale"] = step + 1.0
    print(rescale(torch.ones(2)).tolist())
