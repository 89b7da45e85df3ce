"""Scores candidate sets and notices when a set is empty. After pytorch/pytorch#194548."""

import torch

torch.manual_seed(0)


@torch.compile
def uncertainty(logits):
    return torch.distributions.Categorical(logits=logits).entropy()


for rows in (2, 0):
    try:
        print(rows, [round(v, 3) for v in uncertainty(torch.randn(rows, 4)).tolist()])
    except (RuntimeError, ValueError):
        print(rows, "no candidates")
