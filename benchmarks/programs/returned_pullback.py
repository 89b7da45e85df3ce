"""Return an energy together with its pullback. After pytorch/pytorch#193809."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def linearise(position):
    return torch.func.vjp(lambda p: p.tanh().square().sum(), position)


for _ in range(2):
    energy, pullback = linearise(torch.randn(3, requires_grad=True))
    print(round(energy.item(), 3), pullback(torch.tensor(1.0))[0].detach().round(decimals=3))
