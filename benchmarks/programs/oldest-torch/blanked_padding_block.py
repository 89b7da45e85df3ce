"""Blanks a padding block, flattens it and backpropagates through the result. After pytorch/pytorch#163572."""

import torch

torch.manual_seed(0)


@torch.compile(fullgraph=True, dynamic=True)
def blank(block):
    cleared = block.clone()
    cleared.zero_()
    flat = cleared.contiguous().view(60).clone()
    flat.zero_()
    return flat


block = torch.rand(5, 4, 3, requires_grad=True)
flat = blank(block)
flat.sum().backward()
print(tuple(flat.shape), flat.sum().item(), block.grad.abs().sum().item())
