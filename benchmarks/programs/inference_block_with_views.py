"""Split heads inside an inference-mode block. After pytorch/pytorch#180823."""

import torch

torch.manual_seed(0)


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.project = torch.nn.Linear(4, 6)

    def forward(self, x):
        with torch.inference_mode():
            return self.project(x).view(-1, 2, 3).transpose(1, 2).sum(1)


encoder = torch.compile(Encoder(), backend="aot_eager")
for _ in range(2):
    print(encoder(torch.randn(2, 4)).round(decimals=3).tolist())
