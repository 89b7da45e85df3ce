"""Fit complex filter taps with a compiled SGD step. After pytorch/pytorch#197094."""

import torch

torch.manual_seed(0)

taps = torch.nn.Parameter(torch.randn(5, dtype=torch.complex64))
wanted = torch.randn(5, dtype=torch.complex64)
optimizer = torch.optim.SGD([taps], lr=0.2, foreach=True)


@torch.compile
def update():
    optimizer.step()


for _ in range(3):
    optimizer.zero_grad()
    loss = (taps - wanted).abs().square().sum()
    loss.backward()
    update()
    print(f"{loss:.3f}")
