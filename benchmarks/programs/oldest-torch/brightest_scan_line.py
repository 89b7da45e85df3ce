"""Finds the brightest scan line in a batch of channels-last images. After pytorch/pytorch#193751."""

import torch

torch.manual_seed(3)


@torch.compile
def brightest_line(images):
    return images.mean(dim=-1).argmax()


for _ in range(3):
    images = torch.rand(2, 3, 6, 10).contiguous(memory_format=torch.channels_last)
    image, channel, row = torch.unravel_index(brightest_line(images), images.shape[:3])
    print("image", int(image), "channel", int(channel), "row", int(row))
