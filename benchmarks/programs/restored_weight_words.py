"""Restore a weight from its backup as 16-bit words. After pytorch/pytorch#193705."""

import torch

torch.manual_seed(0)


@torch.compile
def restored(weight, backup):
    words = weight.view(torch.uint16).clone()
    words.copy_(backup.view(torch.uint16))
    return words.view(torch.float32).sum(1)


weight = torch.randn(4, 6)
for backup in (weight * 0.5, torch.randn(4, 6)):
    print([round(v, 3) for v in restored(weight, backup).tolist()])
