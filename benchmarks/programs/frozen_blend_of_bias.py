"""Serves a frozen affine layer whose bias is damped. After pytorch/pytorch#121253."""

import torch
from torch import nn

torch.manual_seed(0)


class Damped(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.randn(32, 32)), nn.Parameter(torch.randn(32))

    def forward(self, x):
        return torch.addmm(self.bias, x, self.weight, beta=0.2)


served = torch.compile(Damped().eval(), options={"freezing": True})
with torch.no_grad():
    print([round(v, 2) for v in served(torch.randn(2, 32))[0, :5].tolist()])
