"""REINFORCE on a bandit with context. The actions are sampled from the compiled policy's output."""

import torch
from torch import nn

policy = torch.compile(nn.Sequential(nn.Linear(6, 32), nn.ReLU(), nn.Linear(32, 5)))
optimizer, payoffs = torch.optim.RMSprop(policy.parameters(), lr=3e-3), torch.randn(6, 5)
for step in range(200):
    states = torch.randn(64, 6)
    choices = torch.distributions.Categorical(logits=policy(states))
    actions = choices.sample()
    rewards = (states @ payoffs).gather(1, actions[:, None])[:, 0]
    optimizer.zero_grad()
    (-choices.log_prob(actions) * (rewards - rewards.mean())).mean().backward()
    optimizer.step()
    print(step, rewards.mean().item(), actions.tolist()[:3])
