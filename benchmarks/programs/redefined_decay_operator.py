"""Redefine an operator so that it updates its argument. After pytorch/pytorch#187319."""

import torch

torch.manual_seed(0)


def decayed(state):
    return torch.ops.demo.decay(state) + 1


@torch.library.custom_op("demo::decay", mutates_args=())
def decay(state: torch.Tensor) -> torch.Tensor:
    return state * 0.5


decay.register_fake(lambda state: torch.empty_like(state))
state = torch.rand(3)
print(torch.compile(decayed)(state).round(decimals=3), state.round(decimals=3))


@torch.library.custom_op("demo::decay", mutates_args=("state",))
def decay_in_place(state: torch.Tensor) -> torch.Tensor:
    return state.mul_(0.5).clone()


decay_in_place.register_fake(lambda state: torch.empty_like(state))
torch.compiler.reset()
for _ in range(2):
    print(torch.compile(decayed)(state).round(decimals=3), state.round(decimals=3))
