"""Mixes voices in the order given by a comparison function. After pytorch/pytorch#185999."""

import functools

import torch

torch.manual_seed(0)


def before(a, b):
    return b[0] - a[0]


@torch.compile
def mix(tracks):
    voices = [(2, tracks[0]), (5, tracks[1]), (3, tracks[2])]
    voices.sort(key=functools.cmp_to_key(before))
    return sum(track / 2**rank for rank, (_, track) in enumerate(voices))


print(mix(torch.randint(0, 9, (3, 4)).float()).tolist())
