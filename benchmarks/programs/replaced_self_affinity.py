"""Replace the diagonal of an affinity matrix, and train both parts. After pytorch/pytorch#182012."""

import torch

torch.manual_seed(0)


@torch.compile
def total(affinity, own):
    return affinity.diagonal_scatter(own).sum()


affinity = torch.rand(6, 6, requires_grad=True)
own = torch.rand(6, requires_grad=True)
for _ in range(2):
    loss = total(affinity, own)
    loss.backward()
    print(f"{loss:.3f} {affinity.grad.sum():.3f} {own.grad.sum():.3f}")
