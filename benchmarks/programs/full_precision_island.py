"""Keep a product out of autocast, since its gradient is too large for float16. After pytorch/pytorch#179804."""

import torch

torch.manual_seed(0)
weight = torch.full((4, 2), 0.5, requires_grad=True)


@torch.compile(backend="aot_eager")
def head(x):
    with torch.autocast("cpu", enabled=False):
        return x.float() @ weight


for size in (1.0, 40000.0):
    weight.grad = None
    with torch.autocast("cpu", dtype=torch.float16):
        out = head(torch.full((3, 4), size))
    out.sum().backward()
    print(out.dtype, weight.grad[0].tolist())
