"""An operator whose gradient depends on the command line, which is not part of the compiler's cache key."""

import sys

import torch

FACTOR = float(sys.argv[1])


@torch.library.custom_op("stale_cache::triple", mutates_args=())
def triple(x: torch.Tensor) -> torch.Tensor:
    return x * 3


triple.register_fake(torch.empty_like)
triple.register_autograd(lambda context, gradient: gradient * FACTOR)


@torch.compile
def scaled(x):
    return triple(x).sin()


scaled(torch.randn(8, requires_grad=True)).sum().backward()
