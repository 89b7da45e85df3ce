"""Keep the previous frame, then advance the present one. After pytorch/pytorch#198131."""

import torch

torch.manual_seed(0)


@torch.compile
def advance(previous, present):
    previous[0:, :] = present[0:, :]
    present.add_(1)
    return present


previous, present = torch.zeros(3, 4), torch.rand(3, 4)
for _ in range(4):
    advance(previous, present)
    print(f"{(present - previous).sum():.3f}")
