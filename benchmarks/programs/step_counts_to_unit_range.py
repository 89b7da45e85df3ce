"""Clamp integer step counts to fractional limits. After pytorch/pytorch#151744."""

import torch

torch.manual_seed(0)


@torch.compile
def steering(clicks):
    return clicks.clamp(min=-1.5, max=2.5)


dial = torch.randint(-4, 5, (8,))
for clicks in (dial, dial[0], dial.max()):
    command = steering(clicks)
    print(command.dtype, command.tolist())
