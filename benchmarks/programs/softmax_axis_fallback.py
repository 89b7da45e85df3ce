"""Normalises over the class axis, or over the last one for flat scores. After pytorch/pytorch#184364."""

import torch

torch.manual_seed(0)


@torch.compile
def probabilities(scores):
    try:
        return scores.softmax(dim=2)
    except IndexError:
        return scores.softmax(dim=-1)


for shape in ((2, 2, 3), (2, 3)):
    out = probabilities(torch.randn(shape))
    print(shape, [round(v, 3) for v in out.flatten()[:3].tolist()])
