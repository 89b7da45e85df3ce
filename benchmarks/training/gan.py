"""A GAN on a ring of points: two compiled networks and two optimizers, in a game that amplifies every difference."""

import torch
from torch import nn
from torch.nn.functional import softplus


def mlp(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 64), nn.LeakyReLU(0.2), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs))


generator, critic = torch.compile(mlp(8, 2)), torch.compile(mlp(2, 1))
optimizers = [torch.optim.Adam(each.parameters(), lr=2e-3, betas=(0.5, 0.99)) for each in (generator, critic)]
for step in range(200):
    angles = torch.rand(64) * 2 * torch.pi
    real, fake = torch.stack([angles.cos(), angles.sin()], 1), generator(torch.randn(64, 8))
    optimizers[1].zero_grad()
    (softplus(-critic(real)) + softplus(critic(fake.detach()))).mean().backward()
    optimizers[1].step()
    optimizers[0].zero_grad()
    (loss := softplus(-critic(fake)).mean()).backward()
    optimizers[0].step()
    print(f"{step} {loss:.4f}")
