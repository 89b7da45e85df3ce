"""Add to a tally made during inference, copying it if it cannot be updated. After pytorch/pytorch#197554."""

import torch

torch.manual_seed(0)


@torch.compile
def add_hits(tally, scores):
    return tally.add_((scores > 0).sum(0))


with torch.inference_mode():
    tally = torch.zeros(4)
for step in range(3):
    scores = torch.randn(10, 4)
    try:
        add_hits(tally, scores)
    except RuntimeError:
        print("tally is read-only, starting a new one")
        tally = add_hits(torch.zeros(4), scores)
    print(step, tally.tolist(), tally.is_inference())
