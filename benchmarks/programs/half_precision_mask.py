"""Round through float16 between two pointwise steps. After pytorch/pytorch#183761."""

import torch

torch.manual_seed(0)


@torch.compile
def blend(x, bias):
    return (torch.where(x > 0, x, torch.full_like(x, 0.3)).half() + bias.half()).float().sum()


for _ in range(3):
    print(f"{blend(torch.randn(64), torch.randn(64)):.0f}")
