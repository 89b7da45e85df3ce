"""Looks token rows up and reports batches that hold an invalid id. After pytorch/pytorch#151918."""

import torch

torch.manual_seed(0)
table = torch.randn(6, 3)


@torch.compile
def sentence_vector(ids):
    return torch.embedding(table, ids).mean(0)


for ids in ([0, 2, 5], [1, -1, 3]):
    try:
        print(ids, [round(v, 3) for v in sentence_vector(torch.tensor(ids)).tolist()])
    except (IndexError, RuntimeError):
        print(ids, "rejected")
