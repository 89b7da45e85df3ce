"""Apply a configured in-place tensor method to each sample. After pytorch/pytorch#143889."""

import torch

torch.manual_seed(0)

PREPARE = torch.Tensor.unsqueeze_


@torch.compile(backend="eager")
def prepare(sample):
    return PREPARE(sample, 0) * 2


for _ in range(3):
    sample = torch.rand(5)
    out = prepare(sample)
    print(f"{out.sum():.3f}", tuple(out.shape), tuple(sample.shape))
