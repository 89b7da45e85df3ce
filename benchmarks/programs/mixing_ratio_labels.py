"""Blends two signals by an exact fraction and labels the result. After pytorch/pytorch#197379."""

from fractions import Fraction

import torch

torch.manual_seed(0)


@torch.compile
def blend(dry, wet, parts, total):
    share = Fraction(parts, total)
    mixed = torch.lerp(dry, wet, share.numerator / share.denominator)
    return mixed, "wet share " + format(share, "")


for parts, total in ((1, 4), (2, 6), (3, 5)):
    mixed, label = blend(torch.randn(4), torch.randn(4), parts, total)
    print(label, mixed)
