"""Mix conjugated complex features under checkpointing. After pytorch/pytorch#171665."""

import torch
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)

mixer = torch.nn.Linear(3, 3, dtype=torch.complex64)


@torch.compile
def power(real, imaginary):
    mixed = checkpoint(mixer, torch.complex(real, imaginary).conj(), use_reentrant=False)
    return checkpoint(mixer, mixed.conj(), use_reentrant=False).abs().sum()


for _ in range(2):
    loss = power(torch.randn(2, 3), torch.randn(2, 3))
    loss.backward()
    print(round(loss.item(), 3), mixer.weight.grad.abs().round(decimals=2).tolist())
