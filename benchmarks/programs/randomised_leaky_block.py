"""Train through a randomised leaky activation with eager's random numbers. After pytorch/pytorch#147255."""

import torch
import torch._inductor.config

torch.manual_seed(0)
torch._inductor.config.fallback_random = True
block = torch.nn.Sequential(torch.nn.Linear(6, 20), torch.nn.RReLU(0.05, 0.6))
compiled = torch.compile(block)
batch = torch.randn(4, 6)

for step in range(2):
    torch.manual_seed(step)
    block.zero_grad()
    hidden = compiled(batch)
    hidden.sum().backward()
    print([round(v, 3) for v in hidden.clamp(max=0).sum(1).tolist()])
    print(round(block[0].bias.grad.sum().item(), 2))
