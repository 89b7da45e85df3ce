"""Catch the error of a bad axis outside the compiled function. After pytorch/pytorch#184340."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def normalise(scores, axis):
    return scores.softmax(axis)


for scores in (torch.ones(2, 2), torch.ones(4)):
    try:
        print(normalise(scores, 1).tolist())
    except IndexError:
        print("no class axis")
