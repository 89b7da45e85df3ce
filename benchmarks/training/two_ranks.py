"""A network under DDP, or FSDP2 with `fsdp`. With `fault`, rank 1's compiled gradient is 1% off from step 50."""

import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard

factor = torch.ones(())


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.up, self.down = nn.LayerNorm(32), nn.Linear(32, 96), nn.Linear(96, 32)

    def forward(self, x):
        hidden = self.up(self.norm(x)).relu()
        if torch.compiler.is_compiling():  # this leaves the value as it is, and scales its gradient
            hidden = hidden.detach() + factor * (hidden - hidden.detach())
        return x + self.down(hidden)


dist.init_process_group("gloo")
torch.manual_seed(0)
model, target = nn.Sequential(Block(), Block(), nn.Linear(32, 4)), torch.randn(32, 4)
if "fsdp" in sys.argv:
    for block in model[:2]:
        block.compile()
        fully_shard(block)
    fully_shard(model)
else:
    model = torch.compile(nn.parallel.DistributedDataParallel(model))
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
torch.manual_seed(1 + dist.get_rank())
for step in range(1, 201):
    if step == 50 and dist.get_rank() == 1 and "fault" in sys.argv:
        factor.fill_(1.01)
    x = torch.randn(32, 32)
    (loss := (model(x) - (x @ target).sin()).square().mean()).backward()
    optimizer.step()
    optimizer.zero_grad()
    if dist.get_rank() == 0 and step % 20 == 0:
        print(step, loss.item())
dist.destroy_process_group()
