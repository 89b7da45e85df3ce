"""Summarises the input saliency of soft and hard decision rules. After pytorch/pytorch#197067."""

import torch

torch.manual_seed(0)


@torch.compile
def edge_saliency(gradient):
    return gradient[0].abs() + gradient[-1].abs() + 0.01


features = torch.randn(12, requires_grad=True)
for name, rule in (("hard", torch.sgn), ("soft", torch.tanh), ("linear", torch.clone)):
    (gradient,) = torch.autograd.grad(rule(features).sum(), features)
    print(name, round(edge_saliency(gradient).item(), 4), flush=True)
