"""Count the whole trips that fuel budgets allow, some being unlimited. After pytorch/pytorch#188048."""

import torch

torch.manual_seed(0)


@torch.compile
def whole_trips(budget, cost):
    trips = torch.div(budget, cost, rounding_mode="floor")
    return torch.nan_to_num(trips, nan=-1.0, posinf=999.0)


for unlimited in ([], [2], [0, 4]):
    budget = 100 * torch.rand(6, dtype=torch.float64)
    budget[unlimited] = float("inf")
    print(whole_trips(budget, 3 + torch.rand(6, dtype=torch.float64)).tolist())
