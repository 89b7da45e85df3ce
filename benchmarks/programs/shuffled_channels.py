"""Reorder colour channels with Python's shuffle. After pytorch/pytorch#197085."""

import random

import torch

torch.manual_seed(0)
random.seed(3)


@torch.compile(backend="eager")
def augment(image):
    order = [0, 1, 2, 3]
    random.shuffle(order)
    return torch.stack([image[i] for i in order]) * 2


image = torch.arange(4.0)
seen = {tuple(augment(image).tolist()) for _ in range(8)}
print("orders vary:", len(seen) > 1)
