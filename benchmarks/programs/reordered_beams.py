"""Scatter beam scores to their new ranks in place. After pytorch/pytorch#156786."""

import torch

torch.manual_seed(0)


@torch.compile
def reorder(scores, ranks):
    scores[ranks] = scores.clone()


scores = torch.rand(5, 4)
for _ in range(3):
    reorder(scores, torch.randperm(5))
    print([round(total, 3) for total in scores.sum(dim=1).tolist()])
