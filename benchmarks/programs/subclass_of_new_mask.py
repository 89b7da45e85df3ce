"""Make a mask from a tensor that was just given a subclass. After pytorch/pytorch#149975."""

import torch

torch.manual_seed(0)


class Image(torch.Tensor):
    pass


@torch.compile(backend="eager")
def blank_mask(x):
    image = (x / 255).as_subclass(Image)
    return image.new_zeros(image.shape[-2:])


for _step in range(2):
    mask = blank_mask(torch.ones(3, 2, 2))
    print(type(mask).__name__, mask.tolist())
