"""Scores the heads still pending and strikes them off a shared set. After pytorch/pytorch#153552."""

import torch

torch.manual_seed(0)
heads = {name: torch.randint(-3, 4, (4,)).float() for name in ("depth", "edges", "normals")}


@torch.compile
def score(x, pending, wanted):
    total = x.new_zeros(())
    for name in sorted(pending & wanted):
        total = total + (heads[name] * x).sum()
    pending -= wanted
    return total


pending = set(heads)
x = torch.arange(4.0)
for wanted in ({"depth"}, {"depth", "edges"}):
    print(score(x, pending, wanted).item(), sorted(pending))
