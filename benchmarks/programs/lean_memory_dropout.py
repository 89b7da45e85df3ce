"""Count units whose gradient disagrees with their dropout mask. After pytorch/pytorch#190717."""

import torch
import torch._functorch.config
import torch.nn.functional as F

torch.manual_seed(0)
torch._functorch.config.activation_memory_budget = 0.0


@torch.compile(backend="aot_eager_decomp_partition")
def thinned(x):
    return F.dropout(x, 0.5) * 3


for _ in range(2):
    x = torch.ones(64, requires_grad=True)
    out = thinned(x)
    out.sum().backward()
    print(((out == 0) != (x.grad == 0)).sum().item())
