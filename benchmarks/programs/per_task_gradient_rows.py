"""Gets every task's gradient at once and prints their overlaps. After pytorch/pytorch#138422."""

import torch

torch.manual_seed(0)


@torch.compile
def task_losses(weights, targets):
    return (weights.tanh() - targets).square().mean(1)


weights = torch.randn(6, requires_grad=True)
targets = torch.randn(3, 6)
for step in range(3):
    losses = task_losses(weights, targets)
    rows = torch.vmap(lambda pick: torch.autograd.grad(losses, weights, pick)[0])(torch.eye(3))  # noqa: B023
    print(step, (rows @ rows.T).flatten())
    with torch.no_grad():
        weights -= 0.5 * rows.mean(0)
