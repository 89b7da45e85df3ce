"""Train compiled pointwise convolutions with a fused optimizer. After pytorch/pytorch#126585."""

import itertools

import torch

torch.manual_seed(0)

widths = [3, 72, 72, 72]
net = torch.nn.Sequential(*[torch.nn.Conv2d(a, b, 1) for a, b in itertools.pairwise(widths)])
optimizer = torch.optim.Adam(net.parameters(), lr=0.01, fused=True)
fast = torch.compile(net)

for _ in range(3):
    optimizer.zero_grad()
    loss = (fast(torch.randn(2, 3, 4, 4)) - 1).square().mean()
    loss.backward()
    optimizer.step()
    print(f"{loss:.3f} {net[1].weight.norm():.2f}")
