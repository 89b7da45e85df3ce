"""Normalises convolved spectrograms and summarises their mean with an LSTM. After pytorch/pytorch#181690."""

import torch
from torch import nn

torch.manual_seed(0)


class Summary(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(6, 2, 3)
        self.norm = nn.InstanceNorm2d(2)
        self.recurrent = nn.LSTM(12, 3, batch_first=True)

    def forward(self, spectrograms):
        stretched = self.norm(self.conv(spectrograms)).repeat_interleave(2, dim=2)
        return self.recurrent(stretched.mean(0))[0][:, -1]


model = torch.compile(Summary().eval())
with torch.no_grad():
    for _ in range(3):
        print(model(torch.randn(16, 6, 5, 14)).flatten())
