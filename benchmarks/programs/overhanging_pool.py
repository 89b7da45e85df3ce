"""Train through an average pool whose last window overhangs. After pytorch/pytorch#198119."""

import torch

torch.manual_seed(0)

pool = torch.compile(torch.nn.AvgPool2d(3, stride=2, ceil_mode=True))

for _ in range(3):
    image = torch.rand(1, 2, 6, 6, requires_grad=True)
    loss = pool(image).square().sum()
    loss.backward()
    print(f"{loss:.3f} {image.grad.sum():.3f}")
