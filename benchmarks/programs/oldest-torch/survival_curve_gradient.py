"""Differentiates expected lifetime with respect to yearly survival rates. After pytorch/pytorch#172062."""

import torch

torch.manual_seed(0)


@torch.compile
def expected_years(survival):
    return survival.cumprod(dim=1).sum(dim=1).mean()


survival = 0.7 + 0.3 * torch.rand(3, 10, dtype=torch.float64)
survival[1, 6] = 0.0
survival.requires_grad_()
years = expected_years(survival)
years.backward()
print(round(years.item(), 4))
for row in survival.grad.tolist():
    print([round(v, 3) for v in row])
