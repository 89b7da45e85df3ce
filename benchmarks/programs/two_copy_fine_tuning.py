"""Makes a live and a frozen copy of scaled weights, then edits the live one. After pytorch/pytorch#88813."""

import torch

torch.manual_seed(0)


@torch.compile
def make_copies(weight):
    return weight * 0.5, weight * 0.5


live, frozen = make_copies(torch.randn(4, requires_grad=True))
with torch.no_grad():
    live.clamp_(min=0)
print([round(v, 3) for v in live.tolist()])
print([round(v, 3) for v in frozen.tolist()])
