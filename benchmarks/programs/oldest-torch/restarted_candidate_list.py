"""Empties a list of candidates by initialising it again, then refills it. After pytorch/pytorch#187583."""

import torch

torch.manual_seed(0)


@torch.compile
def new_round(candidates, x):
    candidates.__init__()
    candidates.append(x.relu())
    candidates.append(x.tanh())
    return torch.stack(candidates).mean(0)


candidates = [torch.full((3,), 9.0)]
out = new_round(candidates, torch.randn(3))
print([round(v, 3) for v in out.tolist()], len(candidates))
