"""Train a gain for each channel on top of normalised channel shares. After pytorch/pytorch#178080."""

import torch

torch.manual_seed(0)


class Shares(torch.nn.Module):
    def __init__(self, width=253):
        super().__init__()
        self.expand = torch.nn.Conv2d(3, width, 1, bias=False)
        self.gain = torch.nn.Parameter(torch.ones(1, width, 1, 1))
        self.reduce = torch.nn.Conv2d(width, 1, 1, bias=False)

    def forward(self, board):
        maps = self.expand(board).exp()
        return self.reduce(maps / maps.sum(1, keepdim=True) * self.gain)


model = Shares()
torch.compile(model)(torch.randn(16, 3, 9, 9)).sum().backward()
print(tuple(model.gain.grad.shape))
print([round(v, 2) for v in model.gain.grad.flatten()[:6].tolist()])
