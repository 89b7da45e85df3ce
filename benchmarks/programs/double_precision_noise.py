"""Draw noise of a stated type. After pytorch/pytorch#112449."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager_decomp_partition")
def perturb(x):
    return x + torch.normal(0.0, 0.1, (4,), dtype=torch.float64)


for _step in range(2):
    out = perturb(torch.ones(4))
    print(out.dtype, tuple(out.shape))
