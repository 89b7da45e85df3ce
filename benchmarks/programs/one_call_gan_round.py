"""Train a tiny GAN with both players' backward passes in one compiled function. After pytorch/pytorch#91542."""

import torch
from torch import nn
from torch.nn.functional import softplus

torch.manual_seed(0)
forger = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 2))
critic = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1))
optimizer = torch.optim.SGD([*forger.parameters(), *critic.parameters()], lr=0.1)


@torch.compile
def play(noise, real):
    forged = forger(noise)
    critic_loss = softplus(critic(forged.detach())).mean() + softplus(-critic(real)).mean()
    critic_loss.backward()
    forger_loss = softplus(-critic(forged)).mean()
    forger_loss.backward(inputs=list(forger.parameters()))
    return critic_loss.detach(), forger_loss.detach()


for step in range(3):
    optimizer.zero_grad()
    print(step, *(f"{loss.item():.4f}" for loss in play(torch.randn(16, 3), 1 + torch.randn(16, 2))))
    optimizer.step()
