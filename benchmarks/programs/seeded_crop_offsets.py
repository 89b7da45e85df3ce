"""Pick crop offsets from an augmenter's own Python generator. After pytorch/pytorch#145445."""

import random

import torch

torch.manual_seed(0)


class Cropper:
    def __init__(self, seed):
        self.generator = random.Random(seed)

    @torch.compile(backend="aot_eager")
    def crop(self, positions):
        return positions + self.generator.randrange(50)


cropper = Cropper(7)
print([cropper.crop(torch.arange(4))[0].item() for _ in range(5)])
