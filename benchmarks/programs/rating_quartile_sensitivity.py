"""Finds which ratings the lower quartile of each product depends on. After pytorch/pytorch#185543."""

import torch

torch.manual_seed(0)


@torch.compile
def quartile_total(ratings):
    return torch.quantile(ratings, 0.25, dim=1).sum()


for _ in range(2):
    ratings = torch.randint(1, 4, (3, 9)).double().requires_grad_()
    total = quartile_total(ratings)
    total.backward()
    print(total.item(), ratings.grad.tolist())
