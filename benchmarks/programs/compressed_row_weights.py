"""Prunes small weights and stores the rest as compressed rows. After pytorch/pytorch#150083."""

import torch

torch.manual_seed(0)


@torch.compile
def compress(weights):
    pruned = weights * (weights.abs() > 1)
    return pruned.to_sparse_csr()


for _ in range(3):
    stored = compress(torch.randn(5, 6))
    print(stored.crow_indices().tolist(), f"{stored.values().sum().item():.4f}")
