"""Crop surplus features with a negative pad before a linear head. After pytorch/pytorch#194558."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)
head = torch.nn.Linear(8, 3)


@torch.compile
def classify(features):
    hidden = features.tanh() * 2
    return head(F.pad(hidden, (0, head.in_features - hidden.size(1))))


with torch.no_grad():
    for row in classify(torch.randn(4, 11)):
        print([round(v, 3) for v in row.tolist()])
