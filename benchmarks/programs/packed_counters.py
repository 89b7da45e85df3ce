"""Read pairs of counters out of packed words, then reset some words. After pytorch/pytorch#198101."""

import torch

torch.manual_seed(0)


@torch.compile
def read_and_reset(words):
    counters = words.view(torch.int32) * 3
    counters.sub_(-1)
    words[:, 1:3] = 7
    return counters.view(torch.int64)


for step in range(3):
    print(read_and_reset(torch.arange(12).reshape(2, 6) + step).tolist())
