"""Give channels-last images a mirrored border, and report their layout. After pytorch/pytorch#179442."""

import torch
from torch.nn import functional

torch.manual_seed(0)


@torch.compile
def add_border(images):
    return functional.pad(images, (2, 1, 1, 3), mode="reflect")


images = torch.randn(2, 4, 6, 7).contiguous(memory_format=torch.channels_last)
padded = add_border(images)
print(tuple(padded.shape), padded.stride())
print("channels last:", padded.is_contiguous(memory_format=torch.channels_last))
print([round(value, 3) for value in padded[0, 0, 0].tolist()], f"{padded.sum():.2f}")
