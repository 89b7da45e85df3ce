"""Reads neighbouring pairs out of a scaled and trimmed signal. After pytorch/pytorch#175325."""

import torch

torch.manual_seed(0)


@torch.compile
def neighbour_sums(signal):
    body = (signal * 2)[3:]
    return body.as_strided((6, 2), (1, 1)).sum(1)


signal = torch.randint(0, 20, (12,)).float()
print(signal.tolist())
print(neighbour_sums(signal).tolist())
