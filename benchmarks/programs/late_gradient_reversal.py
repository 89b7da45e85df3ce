"""Reverse a critic's gradient from the third step onwards. After pytorch/pytorch#117265."""

import torch
from torch import nn

torch.manual_seed(0)
critic = nn.Linear(4, 1)


@torch.compile(backend="aot_eager")
def score(features):
    return critic(features.tanh()).sum()


for step in range(4):
    if step == 2:
        critic.register_full_backward_pre_hook(lambda layer, grads: (-grads[0],))
    features = torch.ones(2, 4, requires_grad=True)
    score(features).backward()
    print(round(features.grad.sum().item(), 3))
