"""Makes trainable prototypes from a batch's features and rescales those features. After pytorch/pytorch#180844."""

import torch
from torch import nn

torch.manual_seed(0)


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(1, 4, 3, padding=1)

    def forward(self, images):
        features = torch.sigmoid(self.conv(images)).view(images.size(0), -1)
        prototypes = nn.Parameter(features)
        with torch.no_grad():
            features.mul_(1.5)
        return torch.cat([features, features], dim=1), prototypes


doubled, prototypes = torch.compile(Encoder())(torch.randn(3, 1, 6, 6))
print(tuple(doubled.shape), round(doubled.mean().item(), 3))
print(tuple(prototypes.shape), round(prototypes.mean().item(), 3))
