"""Files the mean of each batch under a key that names its length. After pytorch/pytorch#129882."""

import torch

torch.manual_seed(0)


@torch.compile(dynamic=True)
def summarise(batch):
    return f"length_{batch.size(0)}", batch.mean()


table = {}
for length in (4, 7, 12):
    key, mean = summarise(torch.randn(length))
    table[key] = round(mean.item(), 3)
print(table)
