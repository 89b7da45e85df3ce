"""Clamp a gated activation with a limit that shrinks every step. After pytorch/pytorch#194976."""

import torch

torch.manual_seed(0)


@torch.compile
def gated(gate, value, limit):
    return (gate.sigmoid() * value.clamp(-limit, limit)).square().sum()


for limit in (2.0, 1.5, 1.0, 0.5):
    value = torch.randn(16, requires_grad=True)
    loss = gated(torch.randn(16), value, limit)
    loss.backward()
    print(f"{loss:.3f} {value.grad.abs().sum():.3f}")
