"""Regrids a strip in place into overlapping tiles and averages by the new width. After pytorch/pytorch#187890."""

import torch

torch.manual_seed(0)


@torch.compile
def tile_means(strip):
    work = strip * 2
    work.as_strided_((3, 4), (2, 1))
    return work.sum(-1) / work.size(-1), tuple(work.shape)


means, shape = tile_means(torch.rand(8))
print([round(v, 3) for v in means.tolist()], shape)
