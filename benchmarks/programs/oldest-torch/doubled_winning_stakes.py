"""Doubles the stakes of the tables named in a list of winners. After pytorch/pytorch#174074."""

import torch

torch.manual_seed(0)


@torch.compile
def pay_out(stakes, winners):
    stakes[winners] += stakes[winners]
    return stakes


stakes = torch.randint(1, 9, (1, 4)).double()
print(stakes.tolist())
print(pay_out(stakes, [0, 0]).tolist())
