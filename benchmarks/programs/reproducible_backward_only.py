"""Ask for deterministic algorithms during the backward pass alone. After pytorch/pytorch#113707."""

import torch
from torch import nn

torch.manual_seed(0)

model = nn.Sequential(nn.ReflectionPad2d(1), nn.Conv2d(2, 3, 3), nn.Tanh())
forward = torch.compile(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

for step in range(2):
    loss = forward(torch.randn(2, 2, 6, 6)).square().mean()
    optimizer.zero_grad()
    torch.use_deterministic_algorithms(True)
    loss.backward()
    torch.use_deterministic_algorithms(False)
    optimizer.step()
    print(step, f"{loss:.3f}", f"{model[1].weight.grad.norm():.3f}")
