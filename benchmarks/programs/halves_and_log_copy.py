"""Return two halves of an activation, and a detached copy for logging. After pytorch/pytorch#194479."""

import torch

torch.manual_seed(0)


@torch.compile
def encode(x):
    hidden = x.tanh()
    return hidden[:3], hidden[3:], hidden.detach()


x = torch.linspace(-1, 1, 6, requires_grad=True)
mean, spread, logged = encode(x)
(mean.sum() + spread.sum() + x.sum()).backward()
print([round(v, 3) for v in x.grad.tolist()])
