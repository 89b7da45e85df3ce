"""Store saved activations in half precision with saved-tensor hooks. After pytorch/pytorch#116221."""

import torch
from torch import nn

torch.manual_seed(0)
layer = nn.Linear(16, 16)
model = torch.compile(lambda x: layer(x).tanh().square().sum(), backend="aot_eager")
for _ in range(4):
    with torch.autograd.graph.saved_tensors_hooks(lambda saved: saved.half(), lambda saved: saved.float()):
        loss = model(torch.randn(8, 16))
    loss.backward()
    print(f"{layer.weight.grad.norm():.0f}")
