"""Pass a dual tensor to a compiled energy. After pytorch/pytorch#187284."""

import torch
from torch.autograd import forward_ad

torch.manual_seed(0)


@torch.compile
def energy(x):
    return (x * x * x).sum()


with forward_ad.dual_level():
    point = forward_ad.make_dual(torch.arange(3.0), torch.ones(3))
    value, slope = forward_ad.unpack_dual(energy(point))
    print(value.item(), None if slope is None else slope.item())
