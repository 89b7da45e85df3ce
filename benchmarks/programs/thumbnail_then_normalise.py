"""Make a thumbnail, then normalise the image in place. After pytorch/pytorch#185497."""

import torch
from torch import nn

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def prepare(image, centre, spread):
    small = nn.functional.interpolate(image[None, :, :4, :4], size=(2, 2), mode="bilinear")
    image.sub_(centre).div_(spread)
    return small, image


raw = torch.rand(1, 2, 8, 8, requires_grad=True)
centre = torch.full((2, 1, 1), 0.5, requires_grad=True)
spread = torch.full((2, 1, 1), 2.0, requires_grad=True)
small, image = prepare((raw * 2)[0], centre, spread)
(small.sum() + image.sum()).backward()
print([round(t.grad.sum().item(), 2) for t in (raw, centre, spread)])
