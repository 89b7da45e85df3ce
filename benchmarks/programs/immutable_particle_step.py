"""Advances an immutable particle record by one time step. After pytorch/pytorch#195838."""

import dataclasses

import torch

torch.manual_seed(0)


@dataclasses.dataclass(slots=True)
class Particle:
    position: torch.Tensor
    velocity: torch.Tensor


@torch.compile(fullgraph=True)
def advance(position, velocity):
    before = Particle(position, velocity)
    after = dataclasses.replace(before, position=before.position + 0.1 * before.velocity)
    return after.position


print([round(v, 3) for v in advance(torch.randn(3), torch.randn(3)).tolist()])
