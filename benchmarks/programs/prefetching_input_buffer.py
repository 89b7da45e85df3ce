"""Prefetches the next batch into one buffer, and redoes the step if autograd objects. After pytorch/pytorch#197887."""

import torch

torch.manual_seed(0)
weight = torch.randn(3, 2, requires_grad=True)
batches = torch.randn(3, 4, 3)
buffer = batches[0].clone()


@torch.compile
def project(x, w):
    return x @ w


for step in range(2):
    loss = project(buffer, weight).square().mean()
    buffer.copy_(batches[step + 1])
    try:
        loss.backward()
    except RuntimeError:  # the buffer was still needed
        project(batches[step].clone(), weight).square().mean().backward()
    print(step, [round(v, 3) for v in weight.grad[:, 0].tolist()])
    weight.grad = None
