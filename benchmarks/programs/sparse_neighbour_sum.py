"""Sums node features over a graph's edges with a sparse product. After pytorch/pytorch#164697."""

import torch

torch.manual_seed(0)


@torch.compile
def gather_neighbours(adjacency, features):
    edges = adjacency.to_sparse()
    return torch.sparse.mm(edges, features).to_dense()


features = torch.randn(10, 4)
for _ in range(3):
    adjacency = (torch.rand(10, 10) < 0.3).float()
    print(gather_neighbours(adjacency, features).mean(0))
