"""A kernel of your own. It is checked and timed as `eager`, as `compiled` and as each of BACKENDS."""

import torch

SHAPES = {"cpu": [(1024, 4096)], "cuda": [(16384, 14336)]}
BACKWARD = True
BACKENDS = {"by_hand": {}}


def inputs(shape, dtype, pattern):
    return torch.randn(shape, dtype=dtype), torch.randn(shape, dtype=dtype)


def eager(gate, x):
    return torch.nn.functional.silu(gate) * x


def by_hand(gate, x):
    return gate * gate.sigmoid() * x


def ideal_bytes(gate, x, backward=False):
    return (8 if backward else 3) * x.nbytes
