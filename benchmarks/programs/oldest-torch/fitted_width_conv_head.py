"""Crops normalised convolution features to the width of a linear head. After pytorch/pytorch#195582."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Net(nn.Module):
    def __init__(self, width=50):
        super().__init__()
        self.width = width
        self.body = nn.Sequential(nn.Conv2d(1, width, 2), nn.BatchNorm2d(width))
        self.head = nn.Linear(width, 4)

    def forward(self, images):
        features = self.body(images).view(images.shape[0], -1)
        return self.head(F.pad(features, (0, self.width - features.shape[1])))


net = torch.compile(Net().eval())
with torch.no_grad():
    for row in net(torch.randn(3, 1, 4, 4)):
        print([round(v, 3) for v in row.tolist()])
