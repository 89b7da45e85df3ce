"""Fill a triangle from parameters, and penalise it only if it is trained. After pytorch/pytorch#169179."""

import torch

torch.manual_seed(0)
rows, columns = torch.triu_indices(3, 3, 1)


@torch.compile(backend="aot_eager")
def energy(angles):
    upper = torch.zeros(2, 3, 3)
    upper[:, rows, columns] = angles
    total = (upper - upper.mT).square().sum()
    return total + upper.abs().sum() if upper.requires_grad else total


for step in range(2):
    angles = torch.full((2, 3), step + 1.0, requires_grad=True)
    loss = energy(angles)
    loss.backward()
    print(loss.item(), angles.grad.tolist())
