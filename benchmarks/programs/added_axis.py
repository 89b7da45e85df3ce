"""Add an axis in place, through a contiguous() that does nothing. After pytorch/pytorch#198100."""

import torch

torch.manual_seed(0)


@torch.compile(backend="eager")
def with_channel(image):
    same = image.contiguous()
    same.unsqueeze_(2)
    return image * 2


for _ in range(2):
    print(tuple(with_channel(torch.rand(4, 6)).shape))
