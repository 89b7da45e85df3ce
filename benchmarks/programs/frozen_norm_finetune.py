"""Fine-tune a functional convolution in front of frozen batch statistics. After pytorch/pytorch#196165."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Stem(nn.Module):
    def __init__(self):
        super().__init__()
        self.kernel = nn.Parameter(0.2 * torch.randn(6, 2, 3, 3))
        self.offset = nn.Parameter(torch.randn(6))
        self.register_buffer("centre", 0.1 * torch.randn(6))
        self.register_buffer("spread", 0.5 + torch.rand(6))

    def forward(self, images):
        maps = F.conv2d(images, self.kernel, bias=self.offset, padding=1)
        return F.batch_norm(maps, self.centre, self.spread).relu().mean((2, 3))


stem = Stem()
fast = torch.compile(stem, options={"efficient_conv_bn_eval_fx_passes": True})
optimizer = torch.optim.SGD(stem.parameters(), lr=0.2)
images, wanted = torch.randn(5, 2, 10, 10), torch.rand(5, 6)
for step in range(3):
    optimizer.zero_grad()
    loss = F.mse_loss(fast(images), wanted)
    loss.backward()
    optimizer.step()
    print(step, f"{loss.item():.5f}")
