"""Update float and integer decoder state carved out of one byte pool. After pytorch/pytorch#194747."""

import torch

torch.manual_seed(0)
pool = torch.zeros(64, dtype=torch.uint8)
memory, ages = pool[:32].view(torch.float32), pool[32:].view(torch.int32)


@torch.compile
def decode_step(memory, ages, token):
    memory.mul_(0.8).add_(token)
    ages.add_(1)
    return (memory / ages).sum()


for step in range(3):
    print(step, f"{decode_step(memory, ages, torch.randn(8)).item():.5f}", ages.tolist())
