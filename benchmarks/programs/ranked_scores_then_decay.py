"""Ranks a padded score table and then decays the table in place. After pytorch/pytorch#177631."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def rank_and_decay(scores, width):
    padded = F.pad(scores, (0, width - scores.shape[1]))
    ranked = padded.sort(dim=1).values
    scores.mul_(-0.5)
    return ranked, scores.sum(1)


ranked, totals = rank_and_decay(torch.randn(3, 4), 4)
print([round(v, 3) for v in ranked[0].tolist()], [round(v, 3) for v in totals.tolist()])
