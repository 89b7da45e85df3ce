"""Runs multi-head attention whose keys are laid out already transposed. After pytorch/pytorch#195282."""

import torch
from torch import nn

torch.manual_seed(0)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v = (nn.Linear(16, 16) for _ in range(3))

    def forward(self, x):
        b, t, _ = x.shape
        q = self.q(x).view(b, t, 2, 8).permute(0, 2, 1, 3)
        k = self.k(x).view(b, t, 2, 8).permute(0, 2, 3, 1)
        v = self.v(x).view(b, t, 2, 8).permute(0, 2, 1, 3)
        return (torch.matmul(q, k) * 0.35).softmax(dim=-1).matmul(v)


model = torch.compile(Attention().eval())
with torch.no_grad():
    out = model(torch.randn(3, 5, 16))
print(tuple(out.shape), [round(v, 3) for v in out[0, 0, 0].tolist()])
