"""Transpose a matrix unless its layout is the preferred one. After pytorch/pytorch#172666."""

import torch

torch.manual_seed(0)


class Layout(tuple):
    def __new__(cls, axes):
        return super().__new__(cls, axes)


PREFERRED = Layout("hw")


@torch.compile(backend="eager")
def row_sums(x, layout):
    if layout != PREFERRED:
        x = x.T
    return x.sum(1)


for axes in ("hw", "wh", "hw"):
    print(row_sums(torch.rand(2, 2), Layout(axes)).round(decimals=3))
