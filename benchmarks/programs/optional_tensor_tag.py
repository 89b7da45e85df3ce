"""Fall back when a tensor carries no scale. After pytorch/pytorch#174166."""

import torch

torch.manual_seed(0)


@torch.compile(backend="eager")
def restore(x):
    try:
        scale = x.saved_scale
    except AttributeError:
        scale = 1.0
    return x * scale


plain, tagged = torch.ones(3), torch.ones(3)
tagged.saved_scale = 4.0
for x in (plain, tagged, plain):
    print(restore(x).tolist())
