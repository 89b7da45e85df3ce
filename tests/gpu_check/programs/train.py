"""A short training loop to watch: python train.py DEVICE [FEATURE]...

The features are reduce-overhead, dropout, autocast (with a GradScaler), triton (a kernel of its own), wrong-gradient
and long.
"""

import sys

import torch
from torch import nn

device, *features = sys.argv[1:]
has_own_kernel = "triton" in features and device != "cpu"
if has_own_kernel:
    import triton
    import triton.language as tl

    @triton.jit
    def halve_kernel(source, target, count, BLOCK: tl.constexpr):
        places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(target + places, tl.load(source + places, places < count) / 2, places < count)


def halve(x):
    if not has_own_kernel:
        return x / 2
    x = x.contiguous()
    result = torch.empty_like(x)
    halve_kernel[(triton.cdiv(x.numel(), 256),)](x, result, x.numel(), BLOCK=256)
    return result


class Halve(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return halve(x)

    @staticmethod
    def backward(context, gradient):
        return halve(gradient)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        dropout = nn.Dropout(0.1 if "dropout" in features else 0)
        self.layers = nn.Sequential(nn.Linear(64, 128), nn.GELU(), dropout, nn.LayerNorm(128), nn.Linear(128, 8))

    def forward(self, x):
        y = self.layers(x)
        return Halve.apply(y) if "triton" in features else y


def wrong_gradient(graph, inputs):
    """A backend whose outputs are right, and whose gradients are 10% too large."""
    return lambda *args: [each + 0.1 * (each - each.detach()) for each in graph(*args)]


torch.manual_seed(0)
model = Model().to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
settings = {"mode": "reduce-overhead"} if "reduce-overhead" in features else {}
compiled = torch.compile(model, backend=wrong_gradient if "wrong-gradient" in features else "inductor", **settings)
# The first scales overflow, as they do in real training.
scaler = torch.amp.GradScaler(device, init_scale=2.0**24, backoff_factor=1 / 16, enabled="autocast" in features)
for _ in range(200 if "long" in features else 8):
    with torch.autocast(device, torch.float16, enabled="autocast" in features):
        loss = compiled(torch.randn(32, 64, device=device)).float().square().mean()
    optimizer.zero_grad()  # so late that the last step's gradients, which a CUDA graph overwrites, are still set
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    print(loss.item())
