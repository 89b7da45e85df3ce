"""Start two states from the same expression, and update one. After pytorch/pytorch#114344."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def start(x):
    return x.tanh(), x.tanh()


for step in range(2):
    x = torch.full((3,), step + 1.0, requires_grad=True)
    hidden, cell = start(x)
    with torch.no_grad():
        hidden.zero_()
    print(round(hidden.sum().item(), 3), round(cell.sum().item(), 3))
