"""Draw the same noise from a private generator and from the global one. After pytorch/pytorch#118735."""

import torch

torch.manual_seed(0)


@torch.compile
def paired_views(x):
    private = torch.Generator().manual_seed(7)
    first = x + torch.rand(x.shape, generator=private)
    torch.manual_seed(7)
    second = x + torch.rand(x.shape)
    return first, second


for level in range(2):
    first, second = paired_views(torch.full((8,), float(level)))
    print(f"{first.sum():.3f} {second.sum():.3f}")
