"""Splits integer stock between crates and reports a split that is refused. After pytorch/pytorch#143717."""

import torch

torch.manual_seed(0)


@torch.compile
def split(stock, crates):
    return stock.div_(crates)


for _ in range(3):
    stock, crates = torch.randint(10, 90, (5,)), torch.randint(2, 7, (5,))
    try:
        print(split(stock, crates).tolist())
    except RuntimeError:
        print("refused")
