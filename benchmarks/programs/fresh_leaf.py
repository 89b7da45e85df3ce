"""Create a leaf that needs a gradient inside the compiled function. After pytorch/pytorch#99455."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def start(x):
    guess = torch.ones(3, requires_grad=True)
    return guess, (guess * x).sum()


for _ in range(3):
    guess, loss = start(torch.rand(3))
    loss.backward()
    print(None if guess.grad is None else f"{guess.grad.sum():.3f}")
