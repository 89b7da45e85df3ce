"""Summarise the scores of each cohort, one of which has no members. After pytorch/pytorch#197108."""

import torch

torch.manual_seed(0)


@torch.compile
def summarise(scores):
    spread, centre = torch.std_mean(scores * 100)
    return centre, spread


scores = torch.rand(12)
cohorts = torch.tensor([0, 1, 3] * 4)
for cohort in range(4):
    centre, spread = summarise(scores[cohorts == cohort])
    print(cohort, round(centre.item(), 1), round(spread.item(), 1))
