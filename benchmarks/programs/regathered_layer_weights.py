"""Train a layer that rebuilds its weight from shards between its two uses. After pytorch/pytorch#139152."""

import torch
from torch import nn

torch.manual_seed(0)


class ShardedLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.shards = [torch.randn(2, 4), torch.randn(2, 4)]
        self.weight = nn.Parameter(torch.cat(self.shards))

    @torch.no_grad()
    def regather(self):
        self.weight.data = torch.cat(self.shards)

    def forward(self, x):
        penalty = self.weight.pow(2).mean()
        print("regathering")
        self.regather()
        return (x @ self.weight).tanh().mean() + penalty


layer = ShardedLayer()
fast = torch.compile(layer)
for step in range(3):
    layer.zero_grad()
    loss = fast(torch.randn(8, 4))
    loss.backward()
    layer.shards = list((layer.weight.detach() - 0.3 * layer.weight.grad).chunk(2))
    print(step, f"{loss.item():.5f} {layer.weight.grad.norm().item():.5f}")
