"""Keep running totals of fractional deliveries in a preallocated integer ledger. After pytorch/pytorch#117623."""

import torch

torch.manual_seed(0)


@torch.compile
def post(deliveries, ledger):
    torch.cumsum(deliveries, dim=0, out=ledger)
    return ledger[-1] - ledger[0]


ledger = torch.zeros(7, 4, dtype=torch.int32)
for week in range(3):
    growth = post(5 * torch.rand(7, 4), ledger)
    print(week, growth.tolist(), ledger[-1].tolist())
