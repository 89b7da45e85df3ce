"""Projects features with a switched-off placeholder bias of another size. After pytorch/pytorch#183899."""

import torch

torch.manual_seed(0)
weight = torch.randn(6, 4)
placeholder = torch.zeros(6)


@torch.compile
def project(features):
    return torch.addmm(placeholder, features, weight, beta=0, alpha=0.5).relu()


for _ in range(3):
    try:
        print(project(torch.randn(3, 6)).sum(1))
    except RuntimeError:
        print("rejected")
