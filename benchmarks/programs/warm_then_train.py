"""Call a compiled layer in inference mode, and then train it. After pytorch/pytorch#135892."""

import torch
from torch import nn

torch.manual_seed(0)
layer = torch.compile(nn.Linear(8, 4).bfloat16())
x = torch.randn(4, 8).bfloat16()
with torch.inference_mode():
    print(f"{layer(x).mean():.1f}")
for _ in range(3):
    (loss := layer(x).mean()).backward()
    print(f"{loss:.1f}")
