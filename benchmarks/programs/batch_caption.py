"""Return a caption with the padded batch size beside the mean. After pytorch/pytorch#197093."""

import torch

torch.manual_seed(0)


@torch.compile(backend="eager", dynamic=True)
def summarise(batch):
    return batch.mean(), f"rows={batch.size(0):03d}"


for rows in (4, 6, 9):
    mean, caption = summarise(torch.rand(rows, 3))
    print(caption, round(mean.item(), 3))
