"""Factorises a covariance, adding jitter until the factorisation succeeds. After pytorch/pytorch#182965."""

import torch


@torch.compile
def factor(covariance, jitter):
    return torch.linalg.cholesky(covariance + jitter * torch.eye(2))


covariance = torch.tensor([[1.0, 1.2], [1.2, 1.0]])
for jitter in (0.0, 0.1, 0.5):
    try:
        lower = factor(covariance, torch.tensor(jitter))
    except RuntimeError:
        continue
    print(jitter, [round(v, 3) for v in lower.flatten().tolist()])
    break
