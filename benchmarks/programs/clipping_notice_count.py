"""Clips batches of several lengths and collects the notices raised on the way. After pytorch/pytorch#128427."""

import warnings

import torch

torch.manual_seed(0)
notices = []
warnings.showwarning = lambda message, *rest: notices.append(str(message))


@torch.compile
def clip(batch):
    batch = batch * 2
    warnings.warn("values are clipped to the unit range")  # noqa: B028
    return batch.clamp(-1, 1).sum()


print([round(clip(torch.randn(shape)).item(), 3) for shape in ((4,), (6,), (2, 3))])
print(sum("unit range" in text for text in notices), "notices")
