"""Double the rows picked by shifted bin numbers. After pytorch/pytorch#138908."""

import torch

torch.manual_seed(0)


@torch.compile(dynamic=True)
def boost(table, bins):
    rows = bins + 4
    table[rows] += table[rows]


table = torch.rand(3, 20)
for _ in range(2):
    boost(table, torch.tensor([[-3, -3]]))
    print(table[:, :3].round(decimals=3))
