"""Train with the backward pass split into a loss stage and a network stage. After pytorch/pytorch#145899."""

import torch
from torch import nn

torch.manual_seed(0)
net = nn.Sequential(nn.Linear(6, 12), nn.Tanh(), nn.Linear(12, 3))
weights = list(net.parameters())


@torch.compile
def gradients(features, wanted):
    predicted = net(features)
    loss = (predicted - wanted).square().mean()
    (upstream,) = torch.autograd.grad(loss, predicted, retain_graph=True, allow_unused=True)
    return loss.detach(), torch.autograd.grad(predicted, weights, grad_outputs=upstream)


features, wanted = torch.randn(16, 6), torch.randn(16, 3)
for step in range(3):
    loss, grads = gradients(features, wanted)
    with torch.no_grad():
        for weight, grad in zip(weights, grads, strict=False):
            weight -= 0.2 * grad
    print(step, f"{loss.item():.5f}")
