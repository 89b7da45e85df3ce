"""Keeps an unused head in the loss with weight zero and checks for overflow. After pytorch/pytorch#187580."""

import torch

torch.manual_seed(0)


@torch.compile
def total_loss(main, auxiliary):
    return main.square().mean() + (auxiliary * 0).sum()


main = torch.randn(6)
for auxiliary in (torch.ones(3), torch.tensor([1.0, float("inf"), 2.0])):
    loss = total_loss(main, auxiliary)
    print(round(loss.item(), 3), bool(loss.isfinite()))
