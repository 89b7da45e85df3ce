"""Prepends a per-thread prefix to each sequence. After pytorch/pytorch#104066."""

import threading

import torch

session = threading.local()


@torch.compile
def with_prefix(sequence):
    return torch.cat([session.prefix, sequence]).cumsum(0)


for start in (1.0, 10.0):
    session.prefix = torch.full((2,), start)
    print(with_prefix(torch.arange(3.0)).tolist())
