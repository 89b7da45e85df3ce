"""Edits one entry of a price row that is broadcast to every shop. After pytorch/pytorch#114302."""

import torch


@torch.compile
def revenue(prices, sold):
    per_shop = prices.expand(sold.shape[0], -1)
    per_shop[0, 0] = 0.0  # the first item is free, in every shop
    return (per_shop * sold).sum(1)


prices = torch.tensor([3.0, 2.0, 5.0, 1.0])
print(revenue(prices, torch.arange(1.0, 13.0).view(3, 4)).tolist())
print(prices.tolist())
