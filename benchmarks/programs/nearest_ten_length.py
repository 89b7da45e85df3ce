"""Normalise a sum by the length rounded to the nearest ten. After pytorch/pytorch#198064."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def bucket_mean(scores):
    return scores.sum() / round(len(scores), -1)


for length in (20, 13, 27, 34):
    print(f"{bucket_mean(torch.rand(length)):.3f}")
