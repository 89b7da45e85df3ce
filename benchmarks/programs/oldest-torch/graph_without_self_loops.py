"""Replaces a graph's self loops and takes the gradient of its total edge weight. After pytorch/pytorch#182765."""

import torch

torch.manual_seed(0)


@torch.compile
def total_weight(adjacency, loops):
    return torch.diagonal_scatter(adjacency, loops).sum()


adjacency = torch.rand(5, 5, requires_grad=True)
loops = torch.rand(5, requires_grad=True)
total = total_weight(adjacency, loops)
total.backward()
print("total", round(total.item(), 3))
print("gradient per node", adjacency.grad.sum(1).tolist())
print("loop gradient", loops.grad.tolist())
