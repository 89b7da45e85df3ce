"""Add reproducible noise to a transposed batch, and report its spread. After pytorch/pytorch#177652."""

import torch

torch.manual_seed(0)


@torch.compile(options={"fallback_random": True})
def perturb(batch):
    return batch + 0.5 * torch.randn_like(batch)


for _ in range(3):
    print(f"{perturb(torch.zeros(128, 256).T).std():.1f}")
