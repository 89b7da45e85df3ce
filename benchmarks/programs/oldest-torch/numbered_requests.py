"""Stamps each processed batch with the next ticket number. After pytorch/pytorch#177876."""

import itertools

import torch

torch.manual_seed(0)
tickets = itertools.count(100, 5)


@torch.compile
def handle(batch):
    cleaned = batch.relu().sum(1)
    return next(tickets), cleaned


for _ in range(3):
    ticket, totals = handle(torch.randint(-4, 9, (2, 4)).float())
    print(ticket, totals.tolist())
print("next", next(tickets))
