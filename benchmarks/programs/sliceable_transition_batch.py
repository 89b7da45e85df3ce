"""Computes returns from a named tuple whose indexing slices all of its fields. After pytorch/pytorch#142399."""

from typing import NamedTuple

import torch

torch.manual_seed(0)


class Transitions(NamedTuple):
    reward: torch.Tensor
    value: torch.Tensor

    def __getitem__(self, rows):
        return Transitions(self.reward[rows], self.value[rows])


@torch.compile
def returns(batch):
    recent = batch[2:]
    return recent.reward + 0.9 * recent.value


for _ in range(3):
    print(returns(Transitions(torch.randn(6), torch.randn(6))))
