"""Attends with a hand-picked temperature and an additive mask. After pytorch/pytorch#174049."""

import torch

torch.manual_seed(0)


@torch.compile
def attend(q, k, v, mask):
    q, k, v = (t.permute(0, 2, 1, 3) for t in (q, k, v))
    scores = torch.matmul(q, k.transpose(-2, -1)).div(0.4) + mask
    return scores.softmax(dim=-1).matmul(v)


q, k, v = (torch.randn(2, 6, 2, 16) for _ in range(3))
mask = torch.full((6, 6), -1e4).triu(1)
print([round(x, 3) for x in attend(q, k, v, mask)[0, 0, -1, :5].tolist()])
