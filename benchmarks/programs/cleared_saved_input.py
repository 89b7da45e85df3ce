"""Reject a backward pass whose saved input was cleared by compiled code. After pytorch/pytorch#135441."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def clear(buffer):
    buffer[...] = 0


weight = torch.ones(3, requires_grad=True)
batch = torch.arange(3.0)
loss = (weight * batch).sum()
clear(batch)
try:
    loss.backward()
    print(weight.grad.tolist())
except RuntimeError:
    print("rejected")
