"""Differentiates through a fixed number of damping steps in a while loop. After pytorch/pytorch#183017."""

import torch

torch.manual_seed(0)


@torch.compile
def settle(state):
    _, state = torch.while_loop(lambda n, s: n < 4, lambda n, s: (n + 1, 0.8 * s + 0.2), (torch.tensor(0), state))
    return state.sum()


start = torch.randn(3, 8, requires_grad=True)
total = settle(start)
total.backward()
print(round(total.item(), 3), round(start.grad.mean().item(), 3))
