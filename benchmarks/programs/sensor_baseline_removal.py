"""Subtracts a scaled baseline from six sensors with batched subtraction switched on. After pytorch/pytorch#195442."""

import torch

torch.manual_seed(0)


@torch.compile(options={"post_grad_fusion_options": {"batch_aten_sub": {}}})
def corrected(readings, baselines):
    return [torch.sub(reading, baseline, alpha=0.25) for reading, baseline in zip(readings, baselines, strict=False)]


baselines = [torch.rand(8, 8) for _ in range(6)]
for _ in range(3):
    print(torch.stack(corrected([torch.randn(8, 8) for _ in range(6)], baselines)).sum((1, 2)))
