"""Add a bias in place after a dropout layer that is switched off. After pytorch/pytorch#195422."""

import torch

torch.manual_seed(0)


class Head(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.drop = torch.nn.Dropout(0.2)
        self.register_buffer("bias", torch.rand(6))

    def forward(self, stream):
        hidden = self.drop(stream)
        hidden += self.bias
        return hidden.mean()


head = torch.compile(Head().eval())
stream = torch.rand(4, 6)
for _ in range(3):
    print(f"{head(stream):.3f} {stream.sum():.3f}")
