"""Sum the cost that remains after each step with a reversed scan. After pytorch/pytorch#137943."""

import torch
from torch._higher_order_ops.associative_scan import associative_scan

torch.manual_seed(0)


@torch.compile
def remaining(costs):
    return associative_scan(lambda a, b: a + b, costs, 0, reverse=True, combine_mode="generic")


for steps in (3, 4, 9):
    costs = torch.randint(1, 10, (steps,))
    print(costs.tolist(), remaining(costs).tolist())
