"""Scales an output by how many settings two runs have in common. After pytorch/pytorch#178613."""

import torch

torch.manual_seed(0)


@torch.compile
def agreement(x, run, baseline):
    same = run.items() == baseline.items()
    shared = len(run.keys() & baseline.keys())
    return x * (shared if same else -shared), same


x = torch.rand(3)
for baseline in ({"width": 8, "depth": 2}, {"depth": 3, "width": 8}):
    out, same = agreement(x, {"depth": 2, "width": 8}, baseline)
    print([round(v, 3) for v in out.tolist()], same)
