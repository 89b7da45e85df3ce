"""Scale an intermediate's gradient with a hook that is added after a graph break. After pytorch/pytorch#91468."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def force(position):
    square = position * position
    energy = (square * position).sum()
    print("tracing the energy")
    square.register_hook(lambda gradient: 0.5 * gradient)
    return torch.autograd.grad(energy, position)[0]


for _ in range(3):
    print(f"{force(torch.rand(3, requires_grad=True)).sum():.3f}")
