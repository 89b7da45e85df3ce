"""Run each distinct expert named in a routing list once. After pytorch/pytorch#153150."""

import torch

torch.manual_seed(0)
experts = torch.nn.ModuleList(torch.nn.Linear(4, 1) for _ in range(6))


@torch.compile
def run_experts(features, routing):
    return torch.cat([experts[number](features) for number in set(routing)])


features = torch.randn(4)
with torch.no_grad():
    for routing in ([0, 2, 2], [5, 1, 3, 1]):
        print([round(v, 3) for v in run_experts(features, routing).tolist()])
