"""Picks the best bidder for each lot from bids plus a loyalty bonus. After pytorch/pytorch#178964."""

import torch

torch.manual_seed(3)


@torch.compile
def award(bids, bonus):
    best = (bids + bonus).max(dim=1)
    return best.values, best.indices


for size in (8, 16):
    bids_by_bidder = torch.rand(size, size) * 10
    bonus = torch.rand(size, size)
    price, winner = award(bids_by_bidder.t(), bonus)
    print("winners", winner.tolist())
    print("takings", round(price.sum().item(), 2))
