"""Add a batch axis in place, and let the caller scale the result in place. After pytorch/pytorch#90507."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def embed(weight, x):
    row = weight * x
    return row.unsqueeze_(0)


weight = torch.randn(4, requires_grad=True)
for _ in range(3):
    batch = embed(weight, torch.rand(4))
    batch /= 4
    batch.sum().backward()
    print(f"{batch.sum():.3f} {weight.grad.sum():.3f}")
