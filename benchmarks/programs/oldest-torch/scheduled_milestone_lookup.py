"""Finds which milestone of a schedule an epoch is and decays a rate to match. After pytorch/pytorch#196711."""

import torch

torch.manual_seed(0)


@torch.compile
def decayed(rate, epoch):
    milestones = range(0, 50, 10)
    try:
        stage = milestones.index(epoch)
    except ValueError:
        stage = 0
    return rate * 0.5**stage


rate = torch.tensor([1.0, 0.2])
for epoch in (20.0, 25.0):
    print(epoch, [round(v, 4) for v in decayed(rate, epoch).tolist()])
