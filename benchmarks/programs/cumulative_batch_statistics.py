"""Train a batch norm that keeps a plain average of all batches. After pytorch/pytorch#194504."""

import torch

torch.manual_seed(0)

norm = torch.nn.BatchNorm1d(4, momentum=None)
fast = torch.compile(norm, fullgraph=True, backend="aot_eager")

for _ in range(3):
    out = fast(torch.randn(8, 4) + 2)
    print(f"{out.abs().mean():.3f} {norm.running_mean.sum():.3f}", norm.num_batches_tracked.item())
