"""Runs a training step of a small convnet with randomised leaky units. After pytorch/pytorch#170666."""

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Conv2d(3, 32, 3, padding=1), nn.RReLU(), nn.Flatten(), nn.Linear(32 * 12 * 12, 4))
compiled = torch.compile(model)

images, labels = torch.randn(4, 3, 12, 12), torch.tensor([0, 1, 2, 3])
logits = compiled(images)
loss = nn.functional.cross_entropy(logits, labels)
loss.backward()
print(tuple(logits.shape), "finite loss:", bool(loss.isfinite()))
print("parameters with gradients:", sum(p.grad is not None for p in model.parameters()))
