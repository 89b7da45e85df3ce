"""Find the darkest pixel of each byte scan line. After pytorch/pytorch#191499."""

import torch

torch.manual_seed(0)


@torch.compile
def darkest(lines):
    return lines.amin(dim=1)


for _ in range(3):
    print(darkest(torch.randint(30, 220, (3, 20), dtype=torch.uint8)).tolist())
