"""Train under autocast with a hook that bounds the gradient of a hidden activation. After pytorch/pytorch#172020."""

import torch
from torch import nn

torch.manual_seed(0)
encoder, decoder = nn.Linear(6, 16), nn.Linear(16, 6)


@torch.compile
def reconstruction_loss(rows):
    with torch.autocast("cpu", dtype=torch.bfloat16):
        hidden = encoder(rows)
        hidden.register_hook(lambda grad: grad.clamp(-0.002, 0.002))
        rebuilt = decoder(hidden.tanh())
    return (rebuilt.float() - rows).square().mean()


optimizer = torch.optim.SGD([*encoder.parameters(), *decoder.parameters()], lr=0.2)
rows = torch.randn(16, 6)
for step in range(3):
    optimizer.zero_grad()
    loss = reconstruction_loss(rows)
    loss.backward()
    optimizer.step()
    print(step, f"{loss.item():.3f} {encoder.weight.grad.norm().item():.3f}")
