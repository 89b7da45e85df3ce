"""Upsample attended tokens as an image and flatten it. After pytorch/pytorch#172830."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


class Decoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = torch.nn.MultiheadAttention(16, 2, batch_first=True)

    def forward(self, tokens):
        mixed = self.attention(tokens, tokens, tokens)[0].sigmoid()
        image = mixed.transpose(1, 2).unsqueeze(-1)
        return F.interpolate(image, scale_factor=2, mode="bilinear").view(len(tokens), -1)


decoder = torch.compile(Decoder().eval(), backend="aot_eager")
for _ in range(2):
    out = decoder(torch.randn(1, 1, 16))
    print(out.shape, out[0, :6].detach().round(decimals=3))
