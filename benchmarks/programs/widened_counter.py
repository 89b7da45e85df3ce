"""Double a 32-bit hash with wraparound, and widen it. After pytorch/pytorch#108520."""

import torch

torch.manual_seed(0)


@torch.compile
def spread(state):
    return (state + state).long()


for value in (12, 2_000_000_000):
    print(spread(torch.tensor(value, dtype=torch.int32)).item())
