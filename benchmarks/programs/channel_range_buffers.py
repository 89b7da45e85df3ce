"""Write channel ranges into preallocated buffers, skipping refused batches. After pytorch/pytorch#137213."""

import torch

torch.manual_seed(0)


@torch.compile
def record_range(batch, lows, highs):
    torch.aminmax(batch, dim=1, out=(lows, highs))
    return highs - lows


lows, highs = torch.zeros(3, dtype=torch.float64), torch.zeros(3, dtype=torch.float64)
for dtype in (torch.float64, torch.float32, torch.float64):
    try:
        print(dtype, record_range(torch.randn(3, 20, dtype=dtype), lows, highs))
    except RuntimeError:
        print(dtype, "refused")
