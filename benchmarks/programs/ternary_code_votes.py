"""Scores one ternary query per group against int8 codebooks. After pytorch/pytorch#191308."""

import torch

torch.manual_seed(0)


@torch.compile
def vote(query, codebook):
    return query @ codebook


codebook = torch.randint(-1, 2, (1, 6, 4), dtype=torch.int8)
for _ in range(3):
    query = torch.randint(-1, 2, (1, 1, 6), dtype=torch.int8)
    votes = vote(query, codebook)
    print(votes.flatten().tolist(), votes.dtype, "bytes to store:", votes.numel() * votes.element_size())
