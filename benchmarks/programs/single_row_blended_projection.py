"""Blend a prior into the projection of one row, with small products decomposed. After pytorch/pytorch#196577."""

import torch

torch.manual_seed(0)


@torch.compile(options={"post_grad_fusion_options": {"decompose_mm_pass": {}}})
def project(prior, row, weight):
    return torch.addmm(prior, row, weight, beta=0.25, alpha=2.0)


prior, weight = torch.rand(24) + 1, torch.randn(32, 24)
for _ in range(3):
    print(f"{project(prior, torch.randn(1, 32), weight).sum():.2f}")
