"""Keep a hidden layer's gradient with retain_grad inside the compiled function. After pytorch/pytorch#91468."""

import torch
from torch import nn

torch.manual_seed(0)
first, second = nn.Linear(4, 4), nn.Linear(4, 1)


@torch.compile(backend="aot_eager")
def predict(x):
    hidden = first(x).tanh()
    output = second(hidden)
    hidden.retain_grad()
    return output, hidden


for _ in range(3):
    output, hidden = predict(torch.randn(2, 4))
    output.sum().backward()
    print(None if hidden.grad is None else f"{hidden.grad.sum():.3f}")
