"""Picks the cheapest hub for each town from two cost tables. After pytorch/pytorch#178964."""

import torch

torch.manual_seed(0)


@torch.compile
def best_hub(inbound, outbound):
    return (inbound + outbound).max(dim=1)


savings, hubs = best_hub(torch.rand(8, 8).t(), torch.rand(8, 8))
print(hubs.tolist())
print([round(v, 3) for v in savings.tolist()])
