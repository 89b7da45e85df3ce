"""Returns two halves of a hidden state for training and a detached copy for logs. After pytorch/pytorch#194760."""

import torch

torch.manual_seed(0)
weight = torch.randn(4, 6, requires_grad=True)
offset = torch.zeros((), requires_grad=True)


@torch.compile
def encode(x):
    hidden = (x @ weight).tanh()
    return hidden[:, :3], hidden[:, 3:], hidden.detach()


mean, spread, monitor = encode(torch.randn(5, 4))
loss = (mean + offset).square().mean() + spread.abs().mean()
loss.backward()
print(round(loss.item(), 3), round(monitor.mean().item(), 3))
print("weight gradient", None if weight.grad is None else round(weight.grad.norm().item(), 3))
