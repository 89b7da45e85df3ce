"""Skips blending when both styles are the very same settings object. After pytorch/pytorch#111713."""

import collections

import torch


@torch.compile
def blend(image, first, second):
    if first is second:
        return image + 0.0, "kept"
    return image * 0.5 + 1.0, "blended"


warm, cool = collections.OrderedDict(tint=1), {"tint": 2}
for first, second in ((warm, cool), (warm, warm), (cool, cool)):
    image = torch.arange(3.0)
    out, action = blend(image, first, second)
    print(action, out.add_(1).tolist(), image.tolist())
